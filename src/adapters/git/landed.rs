//! The files that landings have changed.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::facts::{Extent, LandedFile, TaskLanding};

use super::read_common;

/// One list for each landing, from one run of git. None for a commit that the repository has lost.
pub fn files(common_dir: &Path, landings: &[TaskLanding]) -> Result<Vec<Option<Vec<LandedFile>>>> {
    let line = |it: &TaskLanding| match &it.extent {
        Extent::Since(before) => format!("{} {before}\n", it.commit),
        Extent::OneCommit | Extent::Unknown => format!("{}\n", it.commit),
    };
    let form = ["-r", "-z", "--raw", "--numstat", "--no-renames", "--diff-merges=first-parent"];
    let git = read_common(common_dir).args(["diff-tree", "--stdin", "--always"]).args(form);
    let printed = git.input_from_file(String::from_iter(landings.iter().map(line)).as_bytes())?;
    let printed = printed.stdout()?;
    let found =
        parse(&String::from_utf8_lossy(&printed)).context("git's diff has an unknown form")?;
    Ok(landings.iter().map(|it| found.get(it.commit.as_str()).cloned()).collect())
}

/// Each commit is followed by the status of each of its files, and then by their line counts.
fn parse(printed: &str) -> Option<HashMap<String, Vec<LandedFile>>> {
    let mut commits = Vec::<(String, Vec<LandedFile>)>::new();
    let mut counted = 0;
    let mut fields = printed.split_terminator('\0');
    while let Some(field) = fields.next() {
        if field.starts_with(':') {
            let path = fields.next()?.into();
            let file = LandedFile { path, existed: !field.ends_with('A'), added: 0, removed: 0 };
            commits.last_mut()?.1.push(file);
        } else if let [added, removed, _] = Vec::from_iter(field.splitn(3, '\t'))[..] {
            let file = commits.last_mut()?.1.get_mut(counted)?;
            // A binary file has no lines.
            file.added = added.parse().unwrap_or(0);
            file.removed = removed.parse().unwrap_or(0);
            counted += 1;
        } else {
            commits.push((field.trim().into(), Vec::new()));
            counted = 0;
        }
    }
    Some(commits.into_iter().collect())
}
