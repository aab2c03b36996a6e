//! Asks git which deleted files were renamed, as its own merge would judge it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};

use super::Repo;
use super::diffs::Diffs;
use super::graph::Graph;
use super::trees::Change;
use crate::adapters::git::status::records;

/// Each old path by its new one.
type Renames<'a> = HashMap<&'a [u8], &'a [u8]>;

/// Makes one change of each deletion and addition that are a rename.
pub fn join(repo: Repo, graph: &Graph, diffs: &mut Diffs) -> Result<()> {
    let may_rename = |changes: &[Change]| {
        changes.iter().any(|change| change.new.is_none())
            && changes.iter().any(|change| change.old.is_none())
    };
    let asked = Vec::from_iter(diffs.0.iter_mut().filter(|(_, changes)| may_rename(changes)));
    if asked.is_empty() {
        return Ok(());
    }
    let ask = |similarity| {
        let pairs =
            asked.iter().map(|((from, to), _)| format!("{} {}", graph.id(*to), graph.id(*from)));
        repo.git_with_lines(
            &["diff-tree", "--stdin", "--always", "-r", "-z", "--name-status"],
            pairs,
        )
        .args(["--diff-filter=RAD", "--ignore-submodules=none", "-l1000", similarity])
        .stdout()
    };
    // Finding a file that was renamed and edited takes blobs, which a partial clone may lack.
    let output = ask("-M").or_else(|_| ask("-M100%"))?;
    let found = parse(&output).context("git diff-tree printed something unexpected")?;
    ensure!(found.len() == asked.len(), "git diff-tree could not read every commit");
    for ((_, changes), renames) in asked.into_iter().zip(found) {
        pair_up(changes, &renames);
    }
    Ok(())
}

fn pair_up(changes: &mut Vec<Change>, renames: &Renames) {
    let deleted =
        changes.extract_if(.., |change| change.new.is_none()).filter_map(|change| change.old);
    let mut deleted: BTreeMap<_, _> = deleted.map(|file| (file.path.clone(), file)).collect();
    for change in changes.iter_mut() {
        if let Some(&from) = change.new.as_ref().and_then(|new| renames.get(&*new.path)) {
            change.old = deleted.remove(from);
        }
    }
    changes.extend(deleted.into_values().map(|old| Change { old: Some(old), new: None }));
}

/// A commit id opens each diff. A change is its status, then one path, or two for a rename.
fn parse(output: &[u8]) -> Option<Vec<Renames<'_>>> {
    let (mut diffs, mut fields) = (Vec::<Renames>::new(), records(output));
    while let Some(field) = fields.next() {
        match field {
            b"A" | b"D" => _ = fields.next()?,
            [b'R', ..] => {
                let (old, new) = (fields.next()?, fields.next()?);
                diffs.last_mut()?.insert(new, old);
            }
            _ => diffs.push(Renames::new()),
        }
    }
    Some(diffs)
}
