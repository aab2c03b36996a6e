//! Whose fault it is that a remote refuses a push.

use crate::facts::ChangedFile;

/// Whether the remote's own words, as `git push` relays them, name one of `files`.
pub fn names_a_file(said: &str, files: &[ChangedFile]) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || "_-/".contains(c);
    // A short name without a dot may be an ordinary word.
    let distinct = files.iter().filter(|it| it.path.contains(['.', '/']) || it.path.len() > 4);
    let paths = Vec::from_iter(distinct.map(|it| &it.path));
    said.lines().filter_map(|line| line.strip_prefix("remote:")).any(|line| {
        paths.iter().flat_map(|path| line.match_indices(path.as_str())).any(|(at, path)| {
            !line[..at].ends_with(is_in_name) && !line[at + path.len()..].starts_with(is_in_name)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_name_in_the_remotes_words_counts() {
        let file = |path: &str| ChangedFile { path: path.into(), ..ChangedFile::default() };
        let files = ["a", "big.bin", "docs/x"].map(file);
        for (said, is_named) in [
            ("remote: error: File big.bin is 120.00 MB", true),
            ("remote:   path: docs/x:3", true),
            ("remote: main is a protected branch", false),
            ("remote: see old/big.bin or docs/xy", false),
            ("error: big.bin would be overwritten", false),
        ] {
            assert_eq!(names_a_file(said, &files), is_named, "{said}");
        }
    }
}
