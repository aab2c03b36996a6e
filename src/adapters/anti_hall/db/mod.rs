//! Opening the store's database, in SQLite or as a journal.

pub mod database;
pub mod journal;
pub mod migrate;
pub mod record;
pub mod schema;

/// How much a reader needs. It spares a journal store from loading its messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Roster,
    /// The roster for an agent's verb, which waits for a locked store as long as a writer does.
    Recipients,
    Mail,
}
