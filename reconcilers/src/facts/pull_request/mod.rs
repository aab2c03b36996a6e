//! What the forge shows of a pull request, and what the ledger keeps of it.

pub mod record;
pub mod view;
