//! The programs that a shell command would run, found without running any.
//!
//! Every branch and function body counts as run. `cd` and plain assignments are followed; any other
//! expansion leaves a mark that matches no name. The scanner accepts any text, because the agent's
//! shell may be zsh, and bash runs the lines before a syntax error.

mod commands;
#[cfg(test)]
mod tests;
mod words;
mod wrappers;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

pub use wrappers::operands;

/// How many levels of nesting, and how many wrappers around one program, are followed.
const DEEPEST: usize = 64;
/// Variables and `eval` can multiply a short command, so a scan may handle only this many bytes.
const BUDGET: usize = 16 << 20;
/// A path or variable can be made to grow again and again. Beyond this length it is unknown.
const LONGEST_VALUE: usize = 4096;
/// The mark that stands for a part of a word whose value is not known.
pub const UNKNOWN: &str = "\u{fffd}";

/// One program with its arguments, once wrappers such as `sudo` or `node` are taken off.
pub struct Call {
    /// The file name, in lower case.
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// Files that are redirected to its input.
    pub inputs: Vec<String>,
}

/// Every program call in `script`, if it ran in `cwd`.
pub fn calls(script: &str, cwd: &Path, home: &Path) -> Vec<Call> {
    let variables = HashMap::from([("HOME".into(), home.to_string_lossy().into_owned())]);
    let mut shell = Shell { cwd: cwd.to_owned(), variables, ..Shell::default() };
    shell.scanner(script).commands(None);
    shell.calls
}

/// Joins without asking the file system.
pub fn resolve(cwd: &Path, path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in cwd.join(path).components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
    }
    if resolved.as_os_str().len() > LONGEST_VALUE { Path::new("/").join(UNKNOWN) } else { resolved }
}

/// What a script shares with the scripts within it.
#[derive(Default)]
struct Shell {
    calls: Vec<Call>,
    cwd: PathBuf,
    variables: HashMap<String, String>,
    depth: usize,
    spent: usize,
}

/// Reads one text from left to right.
struct Scanner<'a> {
    shell: &'a mut Shell,
    rest: &'a str,
    /// Where the script goes on after this line, if here-documents come between.
    after_documents: Option<&'a str>,
}

impl Shell {
    fn scanner<'a>(&'a mut self, text: &'a str) -> Scanner<'a> {
        let rest = if self.spend(text.len()) { text } else { "" };
        Scanner { shell: self, rest, after_documents: None }
    }

    /// Returns whether the budget still holds.
    fn spend(&mut self, bytes: usize) -> bool {
        self.spent = self.spent.saturating_add(bytes);
        self.spent <= BUDGET
    }

    fn assign(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    fn value(&mut self, name: &str) -> String {
        let value = self.variables.get(name).filter(|it| it.len() <= LONGEST_VALUE).cloned();
        value.filter(|it| self.spend(it.len())).unwrap_or(UNKNOWN.into())
    }
}
