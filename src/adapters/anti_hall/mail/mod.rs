//! Sending, reading and acknowledging messages.

pub mod ack;
pub mod aliases;
pub mod announcements;
pub mod bookmark;
pub mod mailbox;
pub mod message;
pub mod positions;
pub mod reader;
pub mod reap;
pub mod receipt;
pub mod room;
mod twins;
pub mod unread;
pub mod waiting;
