//! Which changes might conflict with each other, so that only those need be merged.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::NetChange;

/// The pairs that leave one path different, or of which one has a file where the other has a folder.
pub(crate) fn overlapping<'a>(
    changes: impl Iterator<Item = &'a NetChange>,
) -> BTreeSet<(usize, usize)> {
    let mut by_path = BTreeMap::<&str, Vec<_>>::new();
    for (place, change) in changes.enumerate() {
        for file in &change.files {
            by_path.entry(&file.path).or_default().push((place, &file.content));
        }
    }
    let mut pairs = BTreeSet::new();
    for (path, changers) in &by_path {
        let folders = path.match_indices('/').filter_map(|(slash, _)| by_path.get(&path[..slash]));
        let above = Vec::from_iter(folders.flatten().map(|(place, _)| *place));
        for (one, content) in changers {
            let differing = changers.iter().filter(|(_, it)| it != content).map(|(place, _)| place);
            for other in differing.chain(&above).filter(|other| *other != one) {
                pairs.insert((*one.min(other), *one.max(other)));
            }
        }
    }
    pairs
}
