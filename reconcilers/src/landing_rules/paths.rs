//! Lists of paths in the syntax of `.gitignore`.

use gix_glob::pattern::Case;
use gix_glob::{Pattern, wildmatch};

/// Patterns, of which the last that fits a path decides.
#[derive(Debug, Clone, Default)]
pub struct Paths(Vec<Pattern>);

impl Paths {
    /// People write `./src` for what git spells `/src`.
    pub fn new(patterns: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let parse = |text: &str| {
            let (sign, rest) = text.strip_prefix('!').map_or(("", text), |rest| ("!", rest));
            let rest = rest.strip_prefix('.').filter(|it| it.starts_with('/')).unwrap_or(rest);
            Pattern::from_bytes(format!("{sign}{}", rest.trim_end()).as_bytes())
        };
        Self(patterns.into_iter().filter_map(|it| parse(it.as_ref())).collect())
    }

    /// Whether the list takes the file in, leaves it out with `!`, or says nothing of it. Unlike in
    /// git, `!` can take a file out of a listed folder. Letter case does not count, as on a Mac.
    pub fn verdict(&self, file: &str) -> Option<bool> {
        // An argument of a check may be an absolute path.
        let file = file.trim_start_matches('/');
        let fits = |pattern: &&Pattern| {
            let ends = file.match_indices('/').map(|(slash, _)| slash).chain([file.len()]);
            ends.into_iter().any(|end| {
                let path = &file[..end];
                pattern.matches_repo_relative_path(
                    path.into(),
                    path.rfind('/').map(|slash| slash + 1),
                    Some(end < file.len()),
                    Case::Fold,
                    wildmatch::Mode::NO_MATCH_SLASH_LITERAL,
                )
            })
        };
        self.0.iter().rfind(fits).map(|pattern| !pattern.is_negative())
    }

    /// Whether the list takes the file in.
    pub fn has(&self, file: &str) -> bool {
        self.verdict(file) == Some(true)
    }
}
