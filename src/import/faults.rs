//! The list of faults with which an importer refuses a program.

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;

/// The list for a fault after which nothing more can be read.
pub(super) fn alone(fault: Diagnostic) -> Vec<Diagnostic> {
    vec![fault]
}

/// Puts faults in the order of the text, and keeps only the first few places of each message. One unsupported type can
/// be the same fault in thousands of places.
pub(super) fn summarise(mut faults: Vec<Diagnostic>) -> Vec<Diagnostic> {
    const PLACES_SHOWN: usize = 5;
    faults.sort_by_key(|fault| (fault.place.line, fault.place.column));
    faults.dedup();
    let mut counts = FxHashMap::<String, (usize, usize)>::default();
    let mut shown = Vec::new();
    for fault in faults {
        let (count, last) = counts.entry(fault.message.clone()).or_default();
        *count += 1;
        if *count <= PLACES_SHOWN {
            *last = shown.len();
            shown.push(fault);
        }
    }
    for (count, last) in counts.into_values().filter(|(count, _)| *count > PLACES_SHOWN) {
        shown[last].message += &format!(" (and in {} more places)", count - PLACES_SHOWN);
    }
    shown
}
