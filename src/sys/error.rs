//! Errors that tell the user what to do next.

use std::fmt;

use reconcilers::facts::{Fact, Unknown};

/// A cause with its next step. It may sit anywhere in an `anyhow` chain.
#[derive(Debug)]
struct Refusal {
    cause: String,
    hint: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Refusal {}

pub fn refuse(cause: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Refusal { cause: cause.into(), hint: hint.into() }.into()
}

pub fn hint(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.hint.as_str())
}

/// A failed read is an unknown fact, not a failed command.
pub fn fact<T>(result: anyhow::Result<T>) -> Fact<T> {
    result.map_err(|error| Unknown(format!("{error:#}")))
}
