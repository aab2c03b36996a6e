//! `inbox`.

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use reconcilers::names::WorkspaceId;

use super::{Answer, Style, moment};
use crate::adapters::anti_hall::mail::mailbox::Window;
use crate::agents::mesh::inbox::{LIMIT, Selection, Watcher};
use crate::agents::mesh::{Mesh, Reason};
use crate::cli::render;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Print the unread mail, and a receipt for it
    ReadPrimary(Take),
    /// Mark a receipt's messages as read
    AckPrimary {
        #[command(flatten)]
        owner: Owner,
        /// The readReceiptId of a read in the last 24 hours
        #[arg(long, value_name = "ID")]
        receipt: Option<String>,
    },
    /// Print the unread mail, with no receipt
    PeekPrimary {
        #[command(flatten)]
        mailbox: Mailbox,
        /// The most messages to print
        #[arg(long, value_name = "N", default_value_t = LIMIT)]
        limit: usize,
    },
    /// Print the mailbox's history
    Messages(Messages),
    /// Count the unread mail
    Count(Mailbox),
    /// Print unread inbox lines and store rows separately
    Read(Mailbox),
    /// Mark everything as read, seen or not
    Ack {
        #[command(flatten)]
        owner: Owner,
        /// Only the inbox file, up to this many lines
        #[arg(long, value_name = "N")]
        to: Option<u64>,
    },
    /// Move a workspace's mail from the DevSwarm app's queue to its mailbox
    Pull {
        #[command(flatten)]
        mailbox: Mailbox,
        /// The session to register, if the workspace has none yet
        #[arg(long, value_name = "ID")]
        session: Option<String>,
    },
    /// Count the unread mail, and record that the agent has looked
    Tick {
        #[command(flatten)]
        mailbox: Mailbox,
        /// The caller is a child: pull first, and expect this to be its own mailbox
        #[arg(long)]
        child: bool,
        /// Print one line, not JSON
        #[arg(long)]
        quiet: bool,
    },
}

#[derive(Args)]
pub struct Mailbox {
    /// The workspace's branch, or its id; by default the caller's own
    id: Option<String>,
}

#[derive(Args)]
pub struct Owner {
    #[command(flatten)]
    mailbox: Mailbox,
    /// Act as the owner of another workspace's mailbox
    #[arg(long)]
    ack_as_owner: bool,
}

#[derive(Args)]
pub struct Take {
    #[command(flatten)]
    owner: Owner,
    /// The most messages to print
    #[arg(long, value_name = "N", default_value_t = LIMIT)]
    limit: usize,
    /// How to print them
    #[arg(long, value_enum, default_value_t = Format::Json)]
    format: Format,
    /// Acknowledge them as soon as they are printed
    #[arg(long)]
    ack_after_print: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Json,
    Text,
}

#[derive(Args)]
pub struct Messages {
    #[command(flatten)]
    owner: Owner,
    /// Only the unread ones
    #[arg(long)]
    unread: bool,
    /// Do `read-primary` instead
    #[arg(long, conflicts_with = "with_broadcasts")]
    ack: bool,
    /// The most messages to print
    #[arg(long, value_name = "N", default_value_t = LIMIT)]
    limit: usize,
    /// Only the last N
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
    /// Only those after an index, since a date, or within a duration such as 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Merge in the newest 50 broadcasts
    #[arg(long)]
    with_broadcasts: bool,
}

impl Verb {
    pub(super) fn style(&self) -> Style {
        match self {
            Self::Tick { quiet: true, .. } => Style::Line,
            Self::ReadPrimary(Take { format: Format::Text, .. }) => Style::Text,
            _ => Style::Json,
        }
    }
}

impl Mailbox {
    fn address(&self, mesh: &Mesh) -> Result<Option<WorkspaceId>> {
        self.id.as_deref().map(|name| mesh.named(name)).transpose()
    }

    pub(super) fn id(&self, mesh: &Mesh) -> Result<WorkspaceId> {
        Ok(mesh.target(self.address(mesh)?.as_ref())?.id)
    }
}

impl Owner {
    fn id(&self, mesh: &Mesh) -> Result<WorkspaceId> {
        mesh.claim(self.mailbox.address(mesh)?.as_ref(), self.ack_as_owner)
    }
}

pub fn run(mesh: &Mesh, verb: Verb) -> Result<Answer> {
    match verb {
        Verb::ReadPrimary(arguments) => take(mesh, arguments),
        Verb::AckPrimary { owner, receipt } => {
            Answer::new("ack-primary", &mesh.redeem(&owner.id(mesh)?, receipt.as_deref())?)
        }
        Verb::PeekPrimary { mailbox, limit } => {
            let window = Window::default();
            let selection = Selection { unread_only: true, limit, window, with_broadcasts: false };
            Answer::new("peek-primary", &mesh.messages(&mailbox.id(mesh)?, &selection)?)
        }
        Verb::Messages(arguments) => messages(mesh, arguments),
        Verb::Count(mailbox) => Answer::new("count", &mesh.count(&mailbox.id(mesh)?)?),
        Verb::Read(mailbox) => Answer::new("read", &mesh.read(&mailbox.id(mesh)?)?),
        Verb::Ack { owner, to } => Answer::new("ack", &mesh.acknowledge(&owner.id(mesh)?, to)?),
        Verb::Pull { mailbox, session } => {
            let pulled = mesh.pull(mailbox.address(mesh)?.as_ref(), session)?;
            Answer::judged("pull", pulled.error.is_none(), &pulled)
        }
        Verb::Tick { mailbox, child, .. } => {
            let tick = mesh.tick(mailbox.address(mesh)?.as_ref(), child)?;
            let armed = match tick.watcher_armed {
                Watcher::Armed(armed) => &armed.to_string(),
                Watcher::Skipped(why) => why,
            };
            let header = &tick.count.header;
            let unread = tick.count.unread;
            let line = format!(
                "tick {}: unread {unread}, known {}, meshGap false, watcherArmed {armed}\n",
                header.id, header.known
            );
            Ok(Answer::new("tick", &tick)?.with_text(|| line))
        }
    }
}

fn take(mesh: &Mesh, Take { owner, limit, ack_after_print, .. }: Take) -> Result<Answer> {
    let id = owner.id(mesh)?;
    if ack_after_print {
        mesh.require_seat()?;
    }
    let taken = mesh.read_with_receipt(&id, limit, owner.ack_as_owner)?;
    let taken = if ack_after_print { taken.acknowledging() } else { taken };
    let receipt = taken.read_receipt_id.clone();
    let answer = Answer::new("read-primary", &taken)?.with_text(move || render::mesh::mail(&taken));
    if !ack_after_print {
        return Ok(answer);
    }
    Ok(answer.once_printed(move |mesh| {
        let held = mesh.redeem(&id, Some(&receipt))?.warning;
        held.map_or(Ok(()), |warning| Err(anyhow::anyhow!(warning)))
    }))
}

fn messages(mesh: &Mesh, arguments: Messages) -> Result<Answer> {
    let Messages { owner, unread, ack, limit, tail, since, with_broadcasts } = arguments;
    if (ack || unread) && (tail.is_some() || since.is_some()) {
        let cause = "--tail and --since would hide unread mail";
        return Err(Reason::WindowFlagsUnsupportedOnAckingVerb.refuse(cause, "use --limit"));
    }
    if ack {
        return take(mesh, Take { owner, limit, format: Format::Json, ack_after_print: false });
    }
    let after_index = since.as_ref().and_then(|since| since.parse().ok());
    let since_ms = since.filter(|_| after_index.is_none()).as_deref().map(moment).transpose()?;
    let window = Window { after_index, since_ms, tail };
    let selection = Selection { unread_only: unread, limit, window, with_broadcasts };
    Answer::new("messages", &mesh.messages(&owner.mailbox.id(mesh)?, &selection)?)
}
