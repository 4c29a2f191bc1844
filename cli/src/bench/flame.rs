//! Draws a profile's tree as a flame graph, in SVG.

use std::io::{self, Write};

use super::tree::Tree;
use crate::units::time;

const WIDTH: f64 = 1200.0;
const ROW: usize = 18;

/// That of a character of the font.
const CHARACTER: f64 = 7.3;

/// A narrower bar could be neither seen nor pointed at.
const NARROWEST: f64 = 0.5;

struct Bar<'a> {
    name: &'a str,
    nanoseconds: f64,
    /// The time of all that is to its left.
    before: f64,
    depth: usize,
}

pub fn write(out: &mut dyn Write, program: &str, tree: &Tree) -> io::Result<()> {
    let scale = WIDTH / tree.nanoseconds.max(f64::MIN_POSITIVE);
    let (mut bars, mut pending) = (Vec::new(), vec![(program, tree, 0.0, 0)]);
    while let Some((name, tree, mut before, depth)) = pending.pop() {
        bars.push(Bar { name, nanoseconds: tree.nanoseconds, before, depth });
        for (name, child) in tree.children().into_iter().filter(|(_, child)| child.nanoseconds * scale >= NARROWEST) {
            pending.push((name, child, before, depth + 1));
            before += child.nanoseconds;
        }
    }
    let height = ROW * bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(1);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="12">"#
    )?;
    for Bar { name, nanoseconds, before, depth } in bars {
        let (left, top, width) = (before * scale, height - ROW * (depth + 1), nanoseconds * scale);
        // A name has the same colour wherever it appears.
        let hue = name.bytes().fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into())) % 55;
        let label: String = name.chars().take(((width - 4.0) / CHARACTER) as usize).collect();
        writeln!(out, "<g><title>{}: {}, {:.1}%</title>", escaped(name), time(nanoseconds), 100.0 * width / WIDTH)?;
        writeln!(
            out,
            r#"<rect x="{left:.1}" y="{top}" width="{width:.1}" height="{ROW}" fill="hsl({hue},85%,70%)" stroke="white"/>"#
        )?;
        writeln!(out, r#"<text x="{:.1}" y="{}">{}</text></g>"#, left + 3.0, top + ROW - 5, escaped(&label))?;
    }
    writeln!(out, "</svg>")
}

/// XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
