//! Opening the store's database, in SQLite or as a journal.

pub mod database;
pub mod journal;
pub mod migrate;
pub mod record;
pub mod schema;

/// How much of the store a reader needs. With less, a journal store need not load its messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Roster,
    /// The roster, for an agent's verb. This read waits for a locked store as long as a writer
    /// does.
    Recipients,
    Mail,
}
