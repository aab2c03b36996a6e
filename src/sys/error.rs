//! Errors that tell the user what to do next.

use std::fmt;

use reconcilers::facts::{Fact, Unknown};

/// A cause with its next step. It may sit anywhere in an `anyhow` chain.
#[derive(Debug)]
struct Refusal {
    kind: ErrorKind,
    cause: String,
    hint: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Refusal {}

/// What a caller may need to tell apart.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ErrorKind {
    /// Something that should have worked did not, such as reading a file.
    Failed,
    /// hiveform will not do what was asked.
    Refused,
    /// A newer release wrote the file, which must be left as it is.
    NewerFormat,
    /// git is missing or too old.
    GitUnfit,
}

impl ErrorKind {
    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Refusal>().map_or(Self::Failed, |refusal| refusal.kind)
    }

    pub fn refuse(self, cause: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
        Refusal { kind: self, cause: cause.into(), hint: hint.into() }.into()
    }
}

/// An error that gives its cause and the next step.
pub fn refuse(cause: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    ErrorKind::Refused.refuse(cause, hint)
}

/// The next step that an error carries, if it has one.
pub fn hint(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.hint.as_str())
}

/// The cause, and on a line of its own the next step.
pub fn with_hint(error: &anyhow::Error) -> String {
    format!("{error:#}{}", hint(error).map(|hint| format!("\nnext: {hint}")).unwrap_or_default())
}

/// A failed read is an unknown fact, not a failed command.
pub fn fact<T>(result: anyhow::Result<T>) -> Fact<T> {
    result.map_err(|error| Unknown(format!("{error:#}")))
}
