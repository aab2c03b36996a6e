//! Validated names. A value of one of these types is safe to hand to git, the store or a file
//! system.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

/// The error for text that is not a valid name. It says what is wrong.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadName(String);

impl fmt::Display for BadName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadName {}

/// Defines a string type whose values have passed `$flaw`, which says what is wrong with a text.
macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $flaw:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = BadName;
            fn try_from(text: String) -> Result<Self, BadName> {
                match $flaw(&text) {
                    Some(flaw) => Err(BadName(format!("{text:?} is not a valid {}: {flaw}", $what))),
                    None => Ok(Self(text)),
                }
            }
        }

        impl FromStr for $name {
            type Err = BadName;
            fn from_str(text: &str) -> Result<Self, BadName> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "minLength": 1})
            }
        }
    };
}

name!(
    /// A branch, without `refs/heads/`.
    Branch, "branch name", ref_flaw
);
name!(
    /// A branch, or a pattern for several with `*` and `?` as wildcards.
    BranchPattern, "branch name or pattern", |text: &str| ref_flaw(&text.replace(WILDCARDS, "x"))
);
name!(RemoteName, "remote name", ref_flaw);
name!(
    /// A full SHA-1 or SHA-256 object name.
    CommitId, "commit id", commit_flaw
);
name!(
    /// A registry id in the mesh store, which is also the name of its mailbox.
    WorkspaceId, "workspace id", id_flaw
);
name!(
    /// The project's folder name in the mesh store and in hiveform's state.
    RepoKey, "project key", id_flaw
);
name!(
    /// The full id of a workspace in the DevSwarm app. Given a partial id, `hivecontrol` may act on
    /// another workspace.
    BuilderId, "DevSwarm workspace id", uuid_flaw
);
name!(
    /// A month in UTC, as `2027-01`.
    Month, "month", month_flaw
);
name!(
    /// The SHA-256 of a workspace's prompt.
    TaskDigest, "task digest", commit_flaw
);
name!(
    /// A commit's name, or the start of it.
    ShortCommit, "commit id", short_commit_flaw
);
name!(
    /// The name of a tree, which is all of a commit's files.
    TreeId, "tree id", commit_flaw
);
name!(
    /// The SHA-256 that stands for what a landing would change.
    ChangeDigest, "change digest", commit_flaw
);
name!(
    /// The name under which an agent's owners publish its state.
    AgentId, "agent id", id_flaw
);
name!(GateName, "gate name", gate_flaw);
name!(UnitName, "unit name", unit_flaw);
name!(VariableName, "variable name", variable_flaw);
name!(
    /// A path that stays inside a worktree.
    InnerPath, "path inside the repository", inner_path_flaw
);

name!(
    /// A path inside a worktree, in which `*`, `**`, `?` and `[...]` match as in `.gitignore`.
    PathPattern, "path inside the repository", path_pattern_flaw
);

name!(
    /// A line of a `.gitignore`.
    FilePattern, "pattern of files", file_pattern_flaw
);

fn file_pattern_flaw(text: &str) -> Option<&'static str> {
    let pattern = text.strip_prefix('!').unwrap_or(text);
    first_flaw([
        (matches!(pattern.trim(), "" | "/" | "." | "./"), "it is empty; write `*` for every file"),
        (
            text.contains(char::is_control),
            "it contains a control character; give each pattern its own quotes",
        ),
        (text.starts_with(['#', ' ']), "it starts with `#` or a space"),
        (pattern.split('/').any(|part| part == ".."), "it leads out of the repository"),
        (
            text.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric))
                || text.ends_with('\\'),
            "write `/` between folders",
        ),
    ])
}

const WILDCARDS: [char; 2] = ['*', '?'];

impl From<&Branch> for BranchPattern {
    fn from(branch: &Branch) -> Self {
        Self(branch.0.clone())
    }
}

impl BranchPattern {
    /// The one branch that it names, unless it has a wildcard.
    pub fn as_branch(&self) -> Option<Branch> {
        (!self.0.contains(WILDCARDS)).then(|| Branch(self.0.clone()))
    }

    /// Those of `branches` that it matches. `*` matches `/` too.
    pub fn select<'a>(&self, branches: impl IntoIterator<Item = &'a Branch>) -> Vec<&'a Branch> {
        let pattern = WildMatch::new(&self.0);
        branches.into_iter().filter(|branch| pattern.matches(branch.as_str())).collect()
    }
}

/// The rules of git-check-ref-format(1) for a branch.
fn ref_flaw(text: &str) -> Option<&'static str> {
    let parts = || text.split('/');
    first_flaw([
        (text.is_empty(), "it is empty"),
        (text.starts_with('-'), "it starts with `-`"),
        (text == "HEAD" || text == "@", "git reserves it"),
        (text.contains(' '), "it contains a space"),
        (text.contains(|c: char| c.is_ascii_control()), "it contains a control character"),
        (text.contains(['~', '^', ':', '?', '*', '[', '\\']), "it contains one of ~ ^ : ? * [ \\"),
        (text.contains("..") || text.contains("@{"), "it contains `..` or `@{`"),
        (parts().any(str::is_empty), "it has a leading, trailing or doubled `/`"),
        (parts().any(|part| part.starts_with('.')), "a part of it starts with `.`"),
        (parts().any(|part| part.ends_with(".lock")), "a part of it ends with `.lock`"),
        (text.ends_with('.'), "it ends with `.`"),
    ])
}

fn commit_flaw(text: &str) -> Option<&'static str> {
    let is_hex = text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    first_flaw([(!is_hex || !matches!(text.len(), 40 | 64), "it is not 40 or 64 hex digits")])
}

fn short_commit_flaw(text: &str) -> Option<&'static str> {
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    first_flaw([(
        !is_hex || !(4..=64).contains(&text.len()),
        "write at least four of its hex digits",
    )])
}

fn id_flaw(text: &str) -> Option<&'static str> {
    first_flaw([
        (text.is_empty(), "it is empty"),
        (text.contains('/'), "for a branch, use the id that `hiveform roster` shows"),
        (!is_made_of(text, "._-"), "use only letters, digits, `.`, `_` and `-`"),
        (text == "." || text.contains(".."), "it is `.` or contains `..`"),
    ])
}

fn uuid_flaw(text: &str) -> Option<&'static str> {
    let is_hex = text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    first_flaw([(!is_hex || !text.split('-').map(str::len).eq([8, 4, 4, 4, 12]), "it is no UUID")])
}

fn gate_flaw(text: &str) -> Option<&'static str> {
    first_flaw([
        (text.is_empty(), "it is empty"),
        (text.contains(','), "it contains a comma; list each gate by itself"),
        (text.trim() != text, "it starts or ends with a space"),
        (text.contains(char::is_control), "it contains a control character"),
    ])
}

fn unit_flaw(text: &str) -> Option<&'static str> {
    first_flaw([
        (text.is_empty(), "it is empty"),
        (text.len() > 64, "it is over 64 characters long"),
        (
            !is_made_of(text, "_-") || text.contains(char::is_uppercase),
            "use only lower-case letters, digits, `_` and `-`",
        ),
    ])
}

fn month_flaw(text: &str) -> Option<&'static str> {
    let is_month = text.len() == 7 && format!("{text}-01").parse::<jiff::civil::Date>().is_ok();
    first_flaw([(!is_month, "write it like 2027-01")])
}

fn variable_flaw(text: &str) -> Option<&'static str> {
    first_flaw([
        (text.is_empty(), "it is empty"),
        (!is_made_of(text, "_"), "use only letters, digits and `_`"),
        (text.starts_with(|c: char| c.is_ascii_digit()), "it starts with a digit"),
    ])
}

fn inner_path_flaw(text: &str) -> Option<&'static str> {
    path_pattern_flaw(text)
        .or(text.contains('*').then_some("patterns are not supported; name the file or folder"))
}

fn path_pattern_flaw(text: &str) -> Option<&'static str> {
    if text.starts_with('!') {
        return Some("each entry stands alone, so put patterns with a `!` in `.worktreeinclude`");
    }
    let parts = || text.split('/');
    first_flaw([
        (parts().all(|part| matches!(part, "" | ".")), "it names no file"),
        (text.starts_with('/') || text.starts_with("~/"), "it is not relative"),
        (parts().any(|part| part == ".."), "it contains `..`"),
        (parts().any(|part| part.eq_ignore_ascii_case(".git")), "it leads into `.git`"),
        (text.contains(char::is_control), "it contains a control character"),
    ])
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn first_flaw<const N: usize>(rules: [(bool, &'static str); N]) -> Option<&'static str> {
    rules.into_iter().find_map(|(broken, flaw)| broken.then_some(flaw))
}

impl Branch {
    /// The workspace's folder name and `{name}`: one word that no shell, tmux or path treats specially.
    pub fn flat_name(&self) -> String {
        let flat = self.0.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        match flat.trim_start_matches('-') {
            "" => sha256_hex(&self.0)[..8].to_owned(),
            name => name.to_owned(),
        }
    }

    /// Its full ref name in this repository.
    pub fn local_ref(&self) -> String {
        format!("refs/heads/{self}")
    }

    /// The full name of its remote-tracking ref.
    pub fn remote_ref(&self, remote: &RemoteName) -> String {
        format!("refs/remotes/{remote}/{self}")
    }
}

impl CommitId {
    /// The first seven digits, for display.
    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl GateName {
    /// The gate by which an agent reports its work as finished.
    pub fn done() -> Self {
        Self("done".into())
    }

    /// The gate that stands for the work being in its source.
    pub fn merged() -> Self {
        Self("merged".into())
    }

    /// The gates that are required unless the manifest lists others.
    pub fn defaults() -> Vec<Self> {
        vec![Self::done(), Self::merged(), Self("tests_passed".into())]
    }
}

impl TaskDigest {
    /// The digest of a prompt. White space is ignored, so that saving the prompt in another editor
    /// does not make it a new task.
    pub fn of(prompt: Option<&str>) -> Self {
        Self(sha256_hex(String::from_iter(prompt.unwrap_or_default().split_whitespace())))
    }
}

impl Month {
    /// The month of a time in milliseconds. A time that is out of range gets the nearest month.
    pub fn of(time: i64) -> Self {
        let time = jiff::Timestamp::from_millisecond(time.max(0)).unwrap_or(jiff::Timestamp::MAX);
        let date = jiff::tz::Offset::UTC.to_datetime(time);
        Self(format!("{}-{:02}", date.year(), date.month()))
    }
}

impl InnerPath {
    /// The path as git prints it, without `./` and a trailing `/`.
    pub fn to_path(&self) -> std::path::PathBuf {
        plain_path(&self.0)
    }

    /// Whether this names `path`. As in `.gitignore`, a bare name matches at any depth, and a path
    /// with a slash matches from the top.
    pub fn names(&self, path: &std::path::Path) -> bool {
        match self.0.trim_end_matches('/') {
            name if !name.contains('/') => path.ends_with(name),
            _ => path == self.to_path(),
        }
    }
}

impl PathPattern {
    /// The path as git prints it, without `./` and a trailing `/`.
    pub fn to_path(&self) -> std::path::PathBuf {
        plain_path(&self.0)
    }

    /// Whether it has a wildcard.
    pub fn is_pattern(&self) -> bool {
        self.0.contains(['*', '?', '['])
    }
}

fn plain_path(text: &str) -> std::path::PathBuf {
    text.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

/// The SHA-256 digest of `bytes`, in hexadecimal.
pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Branch names that can exist side by side on every file system.
#[derive(Default)]
pub struct RefSpace {
    /// In an order that puts a name beside those with which it shares the most folders.
    taken: BTreeMap<String, Branch>,
}

impl RefSpace {
    /// Marks `branch` as taken.
    pub fn insert(&mut self, branch: &Branch) {
        self.taken.entry(Self::key(branch)).or_insert_with(|| branch.clone());
    }

    /// Why `branch` cannot be added, if so.
    pub fn clash(&self, branch: &Branch) -> Option<String> {
        let key = Self::key(branch);
        let (before, after) = (self.taken.range(..key.clone()), self.taken.range(key..));
        before.rev().take(1).chain(after.take(1)).find_map(|(_, other)| {
            let mut parts = branch.0.split('/').zip(other.0.split('/'));
            match parts.find(|(ours, theirs)| ours != theirs) {
                Some((ours, theirs)) => (ours.to_lowercase() == theirs.to_lowercase()).then(|| {
                    format!(
                        "`{branch}` and `{other}` differ in letter case, which some file systems ignore"
                    )
                }),
                None => (branch != other)
                    .then(|| format!("git cannot hold both `{branch}` and `{other}`")),
            }
        })
    }

    fn key(branch: &Branch) -> String {
        branch.0.to_lowercase().replace('/', "\0")
    }
}
