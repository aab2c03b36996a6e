//! Commands as lists of words, and the placeholders in them.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::names::{Branch, CommitId};
use crate::text::quoted;

const LONGEST_PLACEHOLDER: usize = 32;

/// A program and its arguments. No shell reads them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Argv(Vec<String>);

/// Each placeholder's name and value.
pub type Placeholders<'a> = [(&'a str, &'a str)];

impl Argv {
    /// The placeholders of a command that runs in a workspace.
    pub(crate) const WORKSPACE_PLACEHOLDERS: [&str; 5] =
        ["branch", "name", "path", "source", "primary"];

    /// Whether the command has a forge merge the pushed branch without naming the commit to merge.
    pub(crate) fn merges_what_is_pushed(&self) -> bool {
        Path::new(self.program()).ends_with("gh")
            && self.args().windows(2).any(|pair| pair == ["pr", "merge"])
    }

    /// Whether its result may depend on which workspace it is run for.
    pub fn names_workspace(&self) -> bool {
        ["branch", "name", "commit"].iter().any(|it| self.names(it))
    }

    /// Whether it is told a workspace's branch.
    pub fn names_branch(&self) -> bool {
        self.names("branch")
    }

    /// Whether it has this placeholder, or its variable.
    fn names(&self, placeholder: &str) -> bool {
        let variable = format!("HIVEFORM_{}", placeholder.to_uppercase());
        self.placeholders().any(|it| it == placeholder)
            || self.0.iter().any(|it| it.contains(&variable))
    }

    /// A command of these words. None if there are no words.
    pub fn of(words: &[&str]) -> Option<Self> {
        Self::try_from(toml::Value::from(words.to_vec())).ok()
    }

    /// The program, followed by its arguments.
    pub fn words(&self) -> &[String] {
        &self.0
    }

    /// The first word.
    pub fn program(&self) -> &str {
        &self.0[0]
    }

    /// The file name of the program.
    pub fn name(&self) -> &str {
        self.program().rsplit('/').next().unwrap_or_default()
    }

    /// The words after the program.
    pub fn args(&self) -> &[String] {
        &self.0[1..]
    }

    /// Fills in the placeholders of a command that runs in the workspace at `path`.
    pub fn expand_for(
        &self,
        (branch, name): (&Branch, &str),
        source: &str,
        [path, primary]: [&Path; 2],
        commit: Option<&CommitId>,
    ) -> Result<Self, String> {
        let path = path.to_string_lossy();
        let primary = primary.to_string_lossy();
        let values = [branch.as_str(), name, &path, source, &primary];
        let mut placeholders = Vec::from_iter(Self::WORKSPACE_PLACEHOLDERS.into_iter().zip(values));
        placeholders.extend(commit.map(|commit| ("commit", commit.as_str())));
        self.expand(&placeholders)
    }

    /// Fills in the placeholders. A word with a space in it may be a script for `sh -c` or tmux,
    /// so a value that a shell would act on is refused there.
    pub fn expand(&self, values: &Placeholders) -> Result<Self, String> {
        // tmux ends a command at a word's last `;`, and runs `#(...)` in names.
        let is_tmux_syntax =
            |value: &str| value.ends_with(';') || value.contains("#(") || value.contains("#{");
        if self.0.iter().any(|word| Path::new(word).ends_with("tmux"))
            && let Some((name, value)) = values.iter().find(|(name, value)| {
                is_tmux_syntax(value) && self.placeholders().any(|used| used == *name)
            })
        {
            return Err(format!("{{{name}}} is {value:?}, which tmux would act on"));
        }
        self.0.iter().map(|word| expand_word(word, values)).collect::<Result<_, _>>().map(Self)
    }

    /// Everything that is written like a placeholder.
    pub(super) fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|word| placeholders(word)).map(|(_, name)| name)
    }
}

/// Where each `{name}` starts. `${name}` is the shell's and `#{name}` is tmux's.
fn placeholders(word: &str) -> impl Iterator<Item = (usize, &str)> {
    let opens = word.match_indices('{').filter(|(at, _)| !word[..*at].ends_with(['$', '#']));
    opens.filter_map(|(at, _)| {
        let length = word[at..].bytes().take(LONGEST_PLACEHOLDER).position(|byte| byte == b'}')?;
        Some((at, &word[at + 1..at + length]))
    })
}

fn expand_word(word: &str, values: &Placeholders) -> Result<String, String> {
    let may_be_script = word.contains(|c: char| c.is_whitespace() || ";&|<>`".contains(c));
    let is_inert =
        |value: &str| value.chars().all(|c| c.is_alphanumeric() || "/._-+@:,".contains(c));
    let mut expanded = String::new();
    let mut copied = 0;
    for (at, name) in placeholders(word) {
        let Some((_, value)) = values.iter().find(|(known, _)| *known == name) else { continue };
        if may_be_script && !is_inert(value) {
            return Err(format!(
                "{{{name}}} is {value:?}, which a shell would act on inside {word:?}"
            ));
        }
        expanded.extend([&word[copied..at], value]);
        copied = at + name.len() + 2;
    }
    Ok(expanded + &word[copied..])
}

impl TryFrom<toml::Value> for Argv {
    type Error = String;
    fn try_from(value: toml::Value) -> Result<Self, String> {
        if let Some(line) = value.as_str() {
            let words = shlex::split(line).unwrap_or_default();
            return Err(format!("a command is a list of words, not one string; write {words:?}"));
        }
        let words: Vec<String> =
            value.try_into().map_err(|_| "a command is a list of quoted words")?;
        if words.first().is_none_or(String::is_empty) {
            return Err("a command needs a program as its first word".into());
        }
        if words.iter().any(|word| word.contains('\0')) {
            return Err("a command cannot contain a NUL character".into());
        }
        Ok(Self(words))
    }
}

impl fmt::Display for Argv {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(quoted).collect::<Vec<_>>().join(" "))
    }
}
