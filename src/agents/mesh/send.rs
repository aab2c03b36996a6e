//! `send`.

use anyhow::Result;
use reconcilers::names::{WorkspaceId, sha256_hex};
use serde::Serialize;

use super::{Caller, Failure, Mesh, Reason};
use crate::adapters::anti_hall::queue::consumer;
use crate::adapters::anti_hall::{Letter, Posted, Purpose, Urgency, check_size, now_ms};

/// A message to send.
pub struct Request {
    pub body: String,
    pub urgency: Urgency,
    pub question: bool,
    pub answers: bool,
    /// `--from`. It is checked against the caller, and cannot change the sender.
    pub from: Option<WorkspaceId>,
    /// A repeat with the same key delivers nothing.
    pub once: Option<String>,
}

/// The result of sending to one address.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sent {
    from: WorkspaceId,
    identity: Caller,
    /// The address as it was given.
    pub to: Option<WorkspaceId>,
    to_id: Option<WorkspaceId>,
    r#type: &'static str,
    urgency: Urgency,
    #[serde(flatten)]
    pub posted: Posted,
    needs_reply: bool,
    answers: bool,
    pub bytes: usize,
    verified: bool,
    #[serde(flatten)]
    daemon: Option<Daemon>,
}

/// How the project's ingest daemon is doing, if it has one.
#[derive(Serialize)]
pub enum Daemon {
    #[serde(rename = "daemonHealthy")]
    Healthy(bool),
    #[serde(rename = "daemonWarning")]
    Warning(&'static str),
}

/// The result for one of several recipients.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Delivery {
    Sent {
        ok: bool,
        #[serde(flatten)]
        sent: Sent,
    },
    Failed {
        to: WorkspaceId,
        #[serde(flatten)]
        failure: Failure,
    },
}

/// The result of sending to several addresses.
#[derive(Serialize)]
pub struct Several {
    r#type: &'static str,
    pub recipients: Vec<Delivery>,
    sent: usize,
    pub failed: usize,
}

/// Refuses a message that is empty or too long.
pub fn check_body(body: &str) -> Result<()> {
    if body.trim().is_empty() {
        return Err(Reason::BadMessage.refuse("the message is empty", "give it some text"));
    }
    check_size(body).map_err(|error| {
        Reason::BadMessage.refuse(error.to_string(), "put the text in a file and send its path")
    })
}

impl Mesh {
    /// To one address, or to everyone.
    pub fn send(&self, request: &Request, to: Option<&WorkspaceId>) -> Result<Sent> {
        self.check_sender(request)?;
        let to_id = to.map(|address| self.recipient(address)).transpose()?;
        let caller = &self.caller;
        // The sender of a question must be registered, so that the answer can reach it.
        let must_register = request.question || caller.is_primary;
        let from = if must_register { self.admit_caller()? } else { caller.id.clone() };
        let mut signature = &from;
        let mut purpose = Purpose::Note;
        if request.question {
            (signature, purpose) = (&caller.mesh_id, Purpose::Question);
            if from != caller.mesh_id {
                self.writer()?.alias(signature, &from, &self.site.project.top)?;
            }
        }
        let Request { body, urgency, once, .. } = request;
        if let Some(key) = once {
            let key = format!("once:{}", sha256_hex(format!("{} {to_id:?} {key}", caller.mesh_id)));
            purpose =
                if request.question { Purpose::QuestionOnce(key) } else { Purpose::Once(key) };
        }
        let posted = self.post(signature, to_id.as_ref(), purpose, *urgency, body)?;
        if request.question && !caller.is_primary {
            // A sandbox may forbid this. It only keeps a wait from counting as work.
            let _ = self.site.state.note_question(&from, now_ms());
        }
        let is_reply = caller.is_primary && (!request.question || request.answers);
        if let Some(asker) = to_id.as_ref().filter(|_| is_reply) {
            // The mail is already sent, so a failure is ignored. It costs only one more reminder to
            // the Primary.
            let _ = self.site.state.note_reply(asker, now_ms());
        }
        Ok(Sent {
            from,
            identity: caller.clone(),
            to: to.cloned(),
            r#type: if to_id.is_some() { "direct" } else { "broadcast" },
            to_id,
            urgency: *urgency,
            posted,
            needs_reply: request.question,
            answers: request.answers,
            bytes: body.len(),
            verified: true,
            daemon: self.daemon(),
        })
    }

    /// Tries every address. Two that reach one mailbox deliver once.
    pub fn send_to_each(&self, request: &Request, addresses: &[WorkspaceId]) -> Result<Several> {
        self.check_sender(request)?;
        let mut reached = std::collections::HashSet::new();
        let distinct = addresses.iter().filter(|to| reached.insert(self.route(to).ok_or(*to)));
        let deliver = |to| match self.send(request, Some(to)) {
            Ok(sent) => Delivery::Sent { ok: true, sent },
            Err(error) => Delivery::Failed { to: to.clone(), failure: error.into() },
        };
        let recipients: Vec<_> = distinct.map(deliver).collect();
        let sent = recipients.iter().filter(|it| matches!(it, Delivery::Sent { .. })).count();
        let failed = recipients.len() - sent;
        Ok(Several { r#type: "multi", recipients, sent, failed })
    }

    pub(super) fn post(
        &self,
        from: &WorkspaceId,
        to: Option<&WorkspaceId>,
        purpose: Purpose,
        urgency: Urgency,
        body: &str,
    ) -> Result<Posted> {
        to.map(|to| self.admit_if_primary(to)).transpose()?;
        self.writer()?.post(&Letter { from, to, purpose, urgency, body, reader: self.reader() })
    }

    pub fn daemon(&self) -> Option<Daemon> {
        let trouble = consumer::ingest_pulse(&self.site.store)?.trouble();
        Some(trouble.map_or(Daemon::Healthy(true), Daemon::Warning))
    }

    pub(super) fn recipient(&self, address: &WorkspaceId) -> Result<WorkspaceId> {
        let id = self.find(address, Reason::UnregisteredRecipient)?;
        if self.owns(&id) {
            let cause = format!("{address} is the sender itself");
            return Err(Reason::Usage.refuse(cause, "name another workspace, or use --broadcast"));
        }
        Ok(id)
    }

    fn check_sender(&self, request: &Request) -> Result<()> {
        check_body(&request.body)?;
        if let Some(claimed) = request.from.as_ref().filter(|claimed| !self.owns(claimed)) {
            let cause = format!("--from says {claimed}, but this is {}", self.caller.id);
            return Err(Reason::Usage.refuse(cause, "leave it out; the working directory decides"));
        }
        self.require_seat()
    }
}
