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

pub use wrappers::{after_pattern, operands};

/// How many levels of nesting, and how many wrappers around one program, are followed.
const DEEPEST: usize = 64;
/// Variables and `eval` can multiply a short command, so a scan may handle only this many bytes.
const BUDGET: usize = 16 << 20;
/// A path or variable can be made to grow again and again. Beyond this length it is unknown.
const LONGEST_VALUE: usize = 4096;
/// The mark that stands for a part of a word whose value is not known.
pub const UNKNOWN: &str = "\u{fffd}";

/// One program with its arguments.
pub struct Call {
    /// The file name, in lower case. It is empty for a redirection or an assignment alone.
    pub program: String,
    /// The program as it was written, with any folder.
    pub path: String,
    /// The words after the program.
    pub args: Vec<String>,
    /// The folder that it runs in.
    pub cwd: PathBuf,
    /// Files that are redirected to its input.
    pub inputs: Vec<String>,
    /// Files that its output is redirected to.
    pub outputs: Vec<String>,
    /// Whether it is a wrapper such as `sudo` or `sh -c`, whose command is a call of its own.
    pub is_wrapper: bool,
    /// The index of the wrapper that runs it.
    pub within: Option<usize>,
}

/// What a script would do.
pub struct Scan {
    /// Every program call, each wrapper before what it runs.
    pub calls: Vec<Call>,
    /// The names of the variables that it sets.
    pub assigned: Vec<String>,
    /// False if the script was too long or too deeply nested to be read to its end.
    pub is_whole: bool,
}

/// Reads `script` as if it ran in `cwd`, with these variables set.
pub fn scan(script: &str, cwd: &Path, variables: &[(&str, &Path)]) -> Scan {
    let mut shell = Shell { cwd: cwd.to_owned(), ..Shell::default() };
    for (name, value) in variables {
        shell.assign(name, &value.to_string_lossy());
    }
    shell.scanner(script).commands(None);
    let is_whole = shell.spent <= BUDGET && !shell.was_too_deep;
    Scan { calls: shell.calls, assigned: shell.assigned, is_whole }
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
    assigned: Vec<String>,
    /// The index of the wrapper whose command is being read.
    wrapper: Option<usize>,
    depth: usize,
    was_too_deep: bool,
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
        let value = match name {
            "PWD" => Some(self.cwd.to_string_lossy().into_owned()),
            _ => self.variables.get(name).filter(|it| it.len() <= LONGEST_VALUE).cloned(),
        };
        value.filter(|it| self.spend(it.len())).unwrap_or(UNKNOWN.into())
    }

    fn enter(&mut self, folder: &str) {
        let here = self.value("PWD");
        self.assign("OLDPWD", &here);
        // An unknown folder may be an absolute one.
        let from = if folder.starts_with(UNKNOWN) { Path::new("/") } else { &self.cwd };
        self.cwd = resolve(from, folder);
    }
}
