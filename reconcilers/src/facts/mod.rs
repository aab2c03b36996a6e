//! The world as it was observed. A fact is known, or unknown with its cause.

mod contents;
mod merge;
mod mesh;

pub use contents::*;
pub use merge::*;
pub use mesh::*;

pub type Fact<T> = Result<T, Unknown>;

/// Why a fact could not be observed.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct Unknown(pub String);
