//! `send`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use reconcilers::names::WorkspaceId;

use super::{Answer, urgency};
use crate::adapters::anti_hall::BODY_LIMIT;
use crate::agents::mesh::send::{Delivery, Request, Sent};
use crate::agents::mesh::{Mesh, Reason};
use crate::sys::files::{read_users_stream, read_users_text};

#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true))]
#[command(group = ArgGroup::new("body").required(true))]
pub struct Arguments {
    /// The recipients, each by its branch, or its id
    #[arg(long, value_name = "ID", value_delimiter = ',', group = "target")]
    to: Vec<String>,
    /// Send it to the Primary
    #[arg(long, group = "target")]
    to_primary: bool,
    /// Send it to everyone
    #[arg(long, group = "target", conflicts_with_all = ["question", "answers", "cc_primary"])]
    broadcast: bool,
    /// Send the Primary a copy
    #[arg(long)]
    cc_primary: bool,
    /// The text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, group = "body")]
    message: Option<String>,
    /// Read the text from a file
    #[arg(long, value_name = "FILE", allow_hyphen_values = true, group = "body")]
    message_file: Option<PathBuf>,
    /// Read the text from standard input
    #[arg(long, group = "body")]
    message_stdin: bool,
    /// low, normal, high or urgent
    #[arg(long, default_value = "normal")]
    urgency: String,
    /// Ask for a reply
    #[arg(long)]
    question: bool,
    /// Mark it as the reply to the recipient's questions
    #[arg(long)]
    answers: bool,
    /// For anti-hall's callers; it is sent like any other message
    #[arg(long, conflicts_with_all = ["question", "answers"])]
    ack_only: bool,
    /// Refuse unless this is the sender's id
    #[arg(long, value_name = "ID")]
    from: Option<WorkspaceId>,
    /// Deliver at most once per key, so that retrying is safe
    #[arg(long, value_name = "KEY")]
    once: Option<String>,
    /// Print one line for each recipient, not JSON
    #[arg(long)]
    pub quiet: bool,
}

pub fn run(mesh: &Mesh, arguments: Arguments) -> Result<Answer> {
    let mut to = arguments.to.iter().map(|name| mesh.named(name)).collect::<Result<Vec<_>>>()?;
    let Arguments { question, answers, from, once, .. } = arguments;
    let urgency = urgency(&arguments.urgency)?;
    let body = match (arguments.message, arguments.message_file) {
        (Some(text), _) => Ok(text),
        (None, Some(file)) => read_users_text(&file, BODY_LIMIT),
        (None, None) => read_users_stream(std::io::stdin(), "standard input", BODY_LIMIT),
    };
    let body = body.map_err(|error| {
        Reason::BadMessage.refuse(format!("{error:#}"), "send UTF-8 text, or the path of a file")
    })?;
    if arguments.to_primary || (arguments.cc_primary && !mesh.caller.is_primary) {
        to.push(mesh.site.project.primary_id());
    }
    let request = Request { body, urgency, question, answers, from, once };
    if to.len() <= 1 {
        let sent = mesh.send(&request, to.first())?;
        return Ok(Answer::new("send", &sent)?.with_text(move || line(&sent)));
    }
    let several = mesh.send_to_each(&request, &to)?;
    let lines = several.recipients.iter().map(|delivery| match delivery {
        Delivery::Sent { sent, .. } => line(sent),
        Delivery::Failed { to, failure } => format!("ok:false -> {to}: {}\n", failure.reason),
    });
    let text = lines.collect();
    Ok(Answer::judged("send", several.failed == 0, &several)?.with_text(|| text))
}

fn line(Sent { to, posted, bytes, .. }: &Sent) -> String {
    let to = to.as_ref().map_or("broadcast", WorkspaceId::as_str);
    format!("sent seq {} -> {to}, {bytes} bytes, ok\n", posted.seq.unwrap_or(0))
}
