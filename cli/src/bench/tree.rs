//! The time of a run by the scopes and the functions that it is spent in.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};
use thunkrt::thunk::ThunkInfo;

use crate::units::time;

/// The printed tree leaves out what takes a smaller share.
const LEAST_SHARE: f64 = 0.01;

/// A line leaves out the middle of a longer chain of calls.
const LONGEST_CHAIN: usize = 5;

#[derive(Default)]
pub struct Tree {
    /// In a run, with all that is inside.
    pub nanoseconds: f64,
    children: BTreeMap<String, Tree>,
}

impl Tree {
    /// Each leaf is an operation, with its place.
    pub fn new(steps: impl Iterator<Item = (ThunkInfo, f64)>) -> Self {
        let mut root = Self::default();
        for (info, nanoseconds) in steps {
            let leaf =
                info.location().map_or_else(|| info.op().to_owned(), |place| format!("{} at {place}", info.op()));
            root.nanoseconds += nanoseconds;
            info.stack().map(str::to_owned).chain([leaf]).fold(&mut root, |tree, name| {
                let child = tree.children.entry(name).or_default();
                child.nanoseconds += nanoseconds;
                child
            });
        }
        root
    }

    /// The slowest first.
    pub fn children(&self) -> Vec<(&str, &Self)> {
        let mut children: Vec<_> = self.children.iter().map(|(name, child)| (name.as_str(), child)).collect();
        children.sort_by(|(_, a), (_, b)| b.nanoseconds.total_cmp(&a.nanoseconds));
        children
    }

    pub fn json(&self) -> Value {
        let entry = |(name, child): (_, &Self)| json!({ "name": name, "ns_per_run": child.nanoseconds, "children": child.json() });
        self.children().into_iter().map(entry).collect()
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\n share     a run  scope, function or op")?;
        self.print_children(out, self.nanoseconds, 0)
    }

    fn print_children(&self, out: &mut dyn Write, total: f64, depth: usize) -> io::Result<()> {
        for (name, mut child) in
            self.children().into_iter().filter(|(_, child)| child.nanoseconds > LEAST_SHARE * total)
        {
            // A chain of calls with nothing else in them takes one line.
            let mut chain = vec![name];
            while let [(name, only)] = child.children()[..]
                && !only.children.is_empty()
            {
                chain.push(name);
                child = only;
            }
            if chain.len() > LONGEST_CHAIN {
                chain.splice(1..chain.len() + 2 - LONGEST_CHAIN, ["…"]);
            }
            let (percent, indent) = (100.0 * child.nanoseconds / total, 2 * depth);
            writeln!(
                out,
                "{percent:>5.1}% {:>9}  {:indent$}{}",
                time(child.nanoseconds),
                "",
                chain.join(" > ").replace(char::is_control, " ")
            )?;
            child.print_children(out, total, depth + 1)?;
        }
        Ok(())
    }
}
