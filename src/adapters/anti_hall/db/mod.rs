//! Opening the store's database, in SQLite or as a journal.

pub mod database;
pub mod journal;
pub mod migrate;
pub mod record;
pub mod schema;
