//! The type of every observed value: it is either known, or unknown with the cause.

/// An observed value, or the reason why it could not be observed.
pub type Fact<T> = Result<T, Unknown>;

/// Why a fact could not be observed.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct Unknown(pub String);
