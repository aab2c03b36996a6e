//! A fact is known, or unknown with its cause.

pub type Fact<T> = Result<T, Unknown>;

/// Why a fact could not be observed.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct Unknown(pub String);
