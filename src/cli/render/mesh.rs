//! The roster, mail and the mesh's health.

use std::collections::HashMap;

use jiff::SignedDuration;
use reconcilers::names::GateName;
use reconcilers::text::{clipped, count, inert, list, roughly};

use super::hanging;
use super::table::{Cell, PLAIN, table};
use crate::adapters::anti_hall::summary::Question;
use crate::adapters::anti_hall::{Urgency, now_ms};
use crate::agents::mesh::diagnose::{Diagnosis, Faults};
use crate::agents::mesh::receipts::Taken;
use crate::agents::mesh::roster::{Roster, Row};
use crate::cli::terminal::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};

const RECENT_SHOWN: usize = 3;

pub fn roster(roster: &Roster, is_answered: impl Fn(&Question) -> bool) -> String {
    let headings = ["WORKSPACE", "ID", "MAIL", "GATES", "SEEN", "NOTES", "WORKING ON"];
    let mut asked = HashMap::new();
    let questions = roster.workspaces.iter().flat_map(|row| &row.questions.pending_questions);
    for question in questions.filter(|it| !is_answered(it)) {
        let last = asked.entry(question.from.as_str()).or_insert(question.ts);
        *last = question.ts.max(*last);
    }
    let rows = roster.workspaces.iter().map(|row| cells(row, asked.get(row.id.as_str()).copied()));
    let mut text = table(headings, rows.collect());
    let recent = &roster.recent[roster.recent.len().saturating_sub(RECENT_SHOWN)..];
    let lines = recent.iter().map(|it| {
        let from = it.from.clone().unwrap_or_default();
        [(DIM, ago(it.ts)), (PLAIN, from), (PLAIN, clipped(&it.summary, 72))]
    });
    text += &table(["RECENT", "FROM", "BROADCAST"], lines.collect());
    if let Some(error) = &roster.app_error {
        text += &format!(
            "{}\n",
            paint(RED, format!("DevSwarm's workspaces are unknown: {}", inert(error)))
        );
    }
    let unread = roster.workspaces.iter().filter_map(|row| row.direct_unread).sum::<u64>();
    let archived =
        (roster.archived_count > 0).then(|| format!("{} archived", roster.archived_count));
    let totals = [
        Some(format!("{} open", roster.live_count)),
        archived,
        Some(count(unread, "unread message")),
    ];
    format!("{text}{}: {}\n", paint(BOLD, &roster.repo_key), list(totals.into_iter().flatten()))
}

fn cells(row: &Row, asked: Option<i64>) -> [Cell; 7] {
    let name = row.ws_name.clone().or(row.branch.as_ref().map(ToString::to_string));
    let mail = match (row.direct_unread, row.urgency_max) {
        (None, _) if row.broadcast_unread.is_some() => (RED, "unknown".into()),
        (None | Some(0), _) => (DIM, "-".into()),
        (Some(unread), Some(it @ (Urgency::High | Urgency::Urgent))) => {
            (RED, format!("{unread} {}", it.as_str()))
        }
        (Some(unread), _) => (YELLOW, unread.to_string()),
    };
    // Only git's proof decides `merged`, and the roster does not ask for that.
    let required = || row.required_gates.iter().filter(|gate| **gate != GateName::merged());
    let gates = match (
        required().filter(|it| row.gates.get(it) == Some(&true)).count(),
        required().count(),
    ) {
        (_, 0) => (DIM, "-".into()),
        (set, all) => (if set == all { GREEN } else { PLAIN }, format!("{set}/{all}")),
    };
    let notes = (row.is_primary.then(|| "primary".to_owned()).into_iter())
        .chain(row.hints.iter().cloned())
        .chain(asked.map(|at| format!("asked {}", ago(at))));
    [
        (BOLD, clipped(name.as_deref().unwrap_or("-"), 32)),
        (DIM, row.id.to_string()),
        mail,
        gates,
        row.last_seen.map_or((DIM, "-".into()), |at| (PLAIN, ago(at))),
        (CYAN, list(notes)),
        (PLAIN, clipped(row.working_on.as_deref().unwrap_or_default(), 48)),
    ]
}

pub fn mail(taken: &Taken) -> String {
    let mut text = String::new();
    for message in &taken.messages.messages {
        let notes = [
            message.seq.map(|seq| format!("seq {seq}")),
            message.ts.map(ago),
            message.urgency.clone().filter(|urgency| urgency != "normal"),
            message.needs_reply.then(|| "question".into()),
        ];
        let from = clipped(message.from.as_deref().unwrap_or("hiveform"), 80);
        let notes = paint(DIM, clipped(&list(notes.into_iter().flatten()), 80));
        // The body is indented, so that it cannot imitate the heading of another message.
        text += &format!(
            "{}  {notes}\n  {}\n\n",
            paint(BOLD, from),
            hanging(2, for_people(&message.text))
        );
    }
    let shown = taken.messages.messages.len();
    text += &count(shown, "unread message");
    if let Some(truncation) = &taken.messages.truncation {
        text += &format!(", and {} more after these", truncation.truncated_count);
    }
    if !taken.messages.header.known {
        text += "; its inbox or cursor file is missing or damaged";
    }
    if shown > 0 && !taken.auto_ack {
        text += &format!("\nOnce handled: {}", paint(CYAN, &taken.ack_command));
    }
    text + "\n"
}

/// Without a first word such as `[[ANTIHALL_DONE]]`, which is for anti-hall.
pub fn for_people(body: &str) -> &str {
    body.strip_prefix("[[ANTIHALL_")
        .and_then(|rest| rest.split_once("]]"))
        .map_or(body, |(_, text)| text.trim_start())
}

pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    let rows = diagnosis.registry.iter().map(|entry| {
        let address = diagnosis.mesh_targets.iter().find(|it| it.ids.contains(&entry.id));
        [
            (BOLD, entry.id.to_string()),
            (PLAIN, address.map(|it| it.mesh_id.to_string()).unwrap_or_default()),
            (PLAIN, entry.unread.to_string()),
            (PLAIN, clipped(entry.session_id.as_deref().unwrap_or("-"), 40)),
            (
                DIM,
                entry.worktree_path.as_ref().map(|it| it.display().to_string()).unwrap_or_default(),
            ),
        ]
    });
    let faults = Some(faults(&diagnosis.faults)).filter(|text| !text.is_empty());
    table(["ID", "ADDRESS", "UNREAD", "SESSION", "WORKTREE"], rows.collect())
        + &faults.unwrap_or("No faults.\n".into())
}

pub fn faults(faults: &Faults) -> String {
    let unread = |number: u64| count(number, "unread message");
    let orphans = (faults.orphans.iter())
        .map(|it| format!("{}: {}, and nobody is registered to read", it.id, unread(it.unread)));
    let stale = (faults.stale_registry_partitions.iter())
        .map(|it| format!("{}: {}, and its worktree is gone", it.id, unread(it.unread)));
    let splits = (faults.splits.iter().chain(&faults.dead_splits))
        .map(|address| format!("{address}: several ids share this worktree"));
    let unreadable =
        faults.unreadable.iter().map(|id| format!("{id}: its inbox or cursor file cannot be read"));
    let lines = orphans.chain(stale).chain(splits).chain(unreadable);
    lines.map(|line| format!("{} {line}\n", paint(YELLOW, "!"))).collect()
}

pub fn ago(ms: i64) -> String {
    format!("{} ago", roughly(SignedDuration::from_millis(now_ms().saturating_sub(ms))))
}
