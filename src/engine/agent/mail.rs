//! The mail that a start or a wake gives an agent.

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::Delivered;
use reconcilers::plan::change::Call;
use reconcilers::resources::agent::message::{Author, Message};

use super::Turn;
use crate::adapters::anti_hall::Writer;
use crate::adapters::anti_hall::mail::waiting;
use crate::adapters::site::Site;

/// The turn that `call` asks for. `message` has what does not change from turn to turn.
pub fn turn(site: &Site, worktree: &Path, call: &Call, mut message: Message) -> Result<Turn> {
    let (mut mail, totals) = waiting::mail(&site.store, worktree, &call.ids)?;
    if let Some(reply) = mail.iter_mut().find(|it| it.is_unread && it.author == Author::Person) {
        reply.answers = reply.answers.take().or(call.question.clone());
    }
    let is_whole = message.add_news(call.why.as_deref(), &mail, call.last_words.as_deref());
    let delivered = if is_whole { totals } else { Delivered::new() };
    Ok(Turn { number: call.tries.turn, message, delivered })
}

/// Marks mail as read that an agent has had in its prompt, whether or not it has acknowledged it.
pub fn mark_as_read(mesh: &Writer, delivered: &Delivered) -> Result<()> {
    delivered.iter().try_for_each(|(id, count)| mesh.acknowledge_for_all(id, *count))
}
