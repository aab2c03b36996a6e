//! Which changes conflict with each other, found with few trial merges.

use std::collections::{BTreeMap, HashMap};

use crate::facts::{ChangedFile, Costly, NetChange};
use crate::names::CommitId;

/// git may place an edit a few lines from where another diff does.
const NEARBY: usize = 3;

/// How two changes of one file lie to each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Meeting {
    /// Their edits are far from each other, or the same.
    Apart,
    /// Only a merge of these two can tell.
    Unclear,
    /// They write different text in one place.
    Clash,
}

/// Each pair that conflicts, by its places in `all`, with the files in which it does. Each change
/// comes with the commit that its branch is at.
///
/// Pairs that meet alike in the same files merge alike, so git is asked about one of them. Many
/// changes of one file, such as a changelog, then need a merge or two and not one for each pair.
pub(crate) fn conflicts_among<'a>(
    all: &[(&CommitId, &NetChange)],
    costly: &'a Costly,
) -> Vec<(usize, usize, &'a [String])> {
    let merge = |one: usize, other: usize| {
        let heads = [one, other].map(|place| all[place].0.clone());
        costly.conflicts.ask(heads.into()).ok()
    };
    let mut samples = HashMap::new();
    let mut conflicts = Vec::new();
    for ((one, other), meetings) in overlapping(all) {
        let is_typical = meetings.iter().all(|(_, meeting)| *meeting != Meeting::Unclear)
            && [one, other].iter().all(|place| all[*place].1.conflicts.is_empty());
        let files = if is_typical {
            let sample = *samples.entry(meetings.clone()).or_insert_with(|| merge(one, other));
            let is_shared = |file: &String| meetings.iter().any(|(path, _)| path == file);
            // A conflict in another file is the sample's own.
            sample.and_then(|it| if it.iter().all(is_shared) { sample } else { merge(one, other) })
        } else {
            merge(one, other)
        };
        if let Some(files) = files.filter(|files| !files.is_empty()) {
            conflicts.push((one, other, files.as_slice()));
        }
    }
    conflicts
}

/// The pairs that leave one path different, or of which one has a file where the other has a folder.
fn overlapping<'a>(
    all: &[(&CommitId, &'a NetChange)],
) -> BTreeMap<(usize, usize), Vec<(&'a str, Meeting)>> {
    let mut by_path = BTreeMap::<&str, Vec<_>>::new();
    for (place, (_, change)) in all.iter().enumerate() {
        for file in &change.files {
            by_path.entry(&file.path).or_default().push((place, file));
        }
    }
    let mut pairs = BTreeMap::<_, Vec<_>>::new();
    for (path, changers) in &by_path {
        let mut note = |one: usize, other: usize, meeting| {
            pairs.entry((one.min(other), one.max(other))).or_default().push((*path, meeting));
        };
        let folders = path.match_indices('/').filter_map(|(slash, _)| by_path.get(&path[..slash]));
        let above = Vec::from_iter(folders.flatten().map(|(place, _)| *place));
        for (count, (one, file)) in changers.iter().enumerate() {
            for (other, its) in changers[..count].iter().filter(|it| it.1.content != file.content) {
                note(*one, *other, meeting(file, its));
            }
            for other in above.iter().filter(|other| *other != one) {
                note(*one, *other, Meeting::Unclear);
            }
        }
    }
    pairs
}

fn meeting(one: &ChangedFile, other: &ChangedFile) -> Meeting {
    let (Some(one), Some(other)) = (&one.edits, &other.edits) else { return Meeting::Unclear };
    if one.before != other.before {
        return Meeting::Unclear;
    }
    let mut closest = Meeting::Apart;
    for (lines, text) in &one.places {
        let first = other.places.partition_point(|(it, _)| it.end + NEARBY < lines.start);
        let near = other.places[first..].iter().take_while(|it| it.0.start <= lines.end + NEARBY);
        for (its_lines, its_text) in near {
            closest = closest.max(match (lines == its_lines, text == its_text) {
                (true, true) => Meeting::Apart,
                (true, false) => Meeting::Clash,
                (false, _) => Meeting::Unclear,
            });
        }
    }
    closest
}
