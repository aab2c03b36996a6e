//! The status as a table that fits 80 columns.

use std::collections::HashSet;

use anstyle::Style;
use jiff::Timestamp;
use reconcilers::facts::Comparison;
use reconcilers::names::Branch;
use reconcilers::plan::code::Code;
use reconcilers::report::table::{CheckResult, Conflict, Row, Stage, Status};
use reconcilers::resources::agent::AgentStatus;
use reconcilers::resources::agent::words::refusals;
use reconcilers::resources::workspace::ReviewState;
use reconcilers::text::{clipped, clipped_start, count, inert, list, roughly, some_of};
use unicode_width::UnicodeWidthStr;

use super::table::{Cell, PLAIN, table};
use super::tally;
use crate::cli::terminal::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};

/// The headings of the table's columns.
pub const HEADINGS: [&str; 8] =
    ["BRANCH", "STAGE", "FOR", "AGENT", "TOKENS", "COMMITS", "DIFF", "CHECKS"];
pub const WIDTH: usize = 80;
const CONFLICTS_SHOWN: usize = 3;
const LONGEST_WORDS: usize = 140;

/// What needs a person, each with the command that answers it.
pub fn needs(status: &Status) -> String {
    let mut text = String::new();
    for need in status.needs() {
        let name = need.address.as_deref().unwrap_or("project");
        let (first, more) = need.message.split_once('\n').unwrap_or((&need.message, ""));
        text +=
            &format!("{} {}\n{}", paint(RED, '!'), paint(BOLD, name), wrapped("  ", first, PLAIN));
        text.extend(
            more.lines()
                .rev()
                .take(5)
                .collect::<Vec<_>>()
                .iter()
                .rev()
                .map(|line| format!("  {}\n", paint(DIM, clipped(line, WIDTH - 4)))),
        );
        // A command stays on one line, so that it can be pasted.
        text += &if need.hint.starts_with("hiveform ") {
            format!("  {}\n", paint(CYAN, &need.hint))
        } else {
            wrapped("  ", &need.hint, CYAN)
        };
        text += "\n";
    }
    text
}

pub fn status(status: &Status) -> String {
    let mut rows = Vec::from_iter(status.workspaces.iter().map(cells));
    let widths = (1..HEADINGS.len()).filter_map(|at| {
        Some(
            rows.iter()
                .map(|row| row[at].1.chars().count())
                .max()
                .filter(|it| *it > 0)?
                .max(HEADINGS[at].len())
                + 2,
        )
    });
    let room = WIDTH.saturating_sub(widths.sum()).max(16);
    let mut notes = String::new();
    let mut above = HashSet::new();
    for (cells, row) in rows.iter_mut().zip(&status.workspaces) {
        cells[0].1 = shortened(row.branch.as_str(), room);
        // A conflict between two workspaces is in both their rows.
        for (style, note) in obstacles_without(row, &above).into_iter().chain(agent_notes(row)) {
            // A line for the manifest stays whole, so that it can be pasted.
            let (note, line) = note.split_at(note.find(" allow = [").unwrap_or(note.len()));
            notes += &wrapped("", &format!("{}: {note}", row.branch), style);
            if !line.is_empty() {
                notes += &format!(" {}\n", paint(CYAN, line));
            }
        }
        if row.conflicts.len() <= CONFLICTS_SHOWN {
            above.insert(&row.branch);
        }
    }
    if !status.finished.is_empty() {
        let counts = status.finished.iter().map(|(outcome, count)| format!("{count} {outcome}"));
        notes += &wrapped("", &format!("Finished earlier: {}.", list(counts)), DIM);
    }
    needs(status)
        + &table(HEADINGS, rows)
        + &notes
        + if notes.is_empty() { "" } else { "\n" }
        + &paint(BOLD, total(status))
        + "\n"
}

pub fn cells(row: &Row) -> [Cell; 8] {
    let Row { stage, agent, comparison: Comparison { ahead, behind, diff }, .. } = row;
    let tone = match stage {
        Stage::Proposed | Stage::Queued | Stage::Archived => DIM,
        Stage::Working => PLAIN,
        Stage::Review => YELLOW,
        Stage::Landing => CYAN,
        Stage::Landed => GREEN,
    };
    let state = match agent.state {
        AgentStatus::None => (DIM, "-".into()),
        AgentStatus::Busy => (GREEN, agent.state.to_string()),
        AgentStatus::Idle => (PLAIN, agent.state.to_string()),
        state => (if row.needs_you.is_some() { RED } else { YELLOW }, state.to_string()),
    };
    let is_compared = row.head.is_some() && *stage < Stage::Landed;
    let commits = format!("+{ahead} -{behind}{}", if row.dirty { " *" } else { "" });
    let checks = match row
        .checks
        .values()
        .min()
        .filter(|it| **it != CheckResult::Due || *stage == Stage::Landing)
        .filter(|_| !row.is_over())
    {
        Some(CheckResult::Failed) => (RED, "failed".into()),
        Some(result) => {
            (if *result == CheckResult::Passed { GREEN } else { PLAIN }, result.to_string())
        }
        None => (PLAIN, String::new()),
    };
    [
        (if row.needs_you.is_some() { RED.bold() } else { BOLD }, row.branch.to_string()),
        (tone, row.standing()),
        (
            DIM,
            row.ended_at
                .or(row.since)
                .map(|since| roughly(Timestamp::now().duration_since(since)))
                .unwrap_or_default(),
        ),
        state,
        (PLAIN, agent.tokens.map(short_number).unwrap_or_default()),
        (PLAIN, if is_compared { commits } else { if row.dirty { "*" } else { "" }.into() }),
        (
            PLAIN,
            if diff.files > 0 {
                format!(
                    "+{} -{}",
                    short_number(diff.added as u64),
                    short_number(diff.removed as u64)
                )
            } else {
                String::new()
            },
        ),
        checks,
    ]
}

/// What does not fit a cell.
pub fn notes(row: &Row) -> Vec<Cell> {
    obstacles(row).into_iter().chain(agent_notes(row)).collect()
}

/// What it conflicts with, and what it waits for.
pub fn obstacles(row: &Row) -> Vec<Cell> {
    obstacles_without(row, &HashSet::new())
}

/// Leaves out the conflicts with the workspaces that have `told` of theirs.
fn obstacles_without(row: &Row, told: &HashSet<&Branch>) -> Vec<Cell> {
    let is_sent_back = match &row.needs_you {
        Some(need) => need.code == Code::Conflict.to_string(),
        None => row.waiting_code == Some(Code::Conflict),
    };
    let is_told = |it: &Conflict| {
        told.contains(&it.with) || is_sent_back && row.source.as_ref() == Some(&it.with)
    };
    let untold = Vec::from_iter(row.conflicts.iter().filter(|it| !is_told(it)));
    let shown = untold.iter().take(CONFLICTS_SHOWN);
    let mut conflicts =
        Vec::from_iter(shown.map(|it| format!("{} in {}", it.with, some_of(&it.files, 2))));
    if untold.len() > CONFLICTS_SHOWN {
        conflicts.push(format!("and {} more", untold.len() - CONFLICTS_SHOWN));
    }
    let conflicts = conflicts.join("; ");
    let waiting =
        row.waiting.as_ref().filter(|_| row.needs_you.is_none()).and_then(|it| it.lines().next());
    let waits = |it: &str| {
        if it.starts_with("for ") || it.starts_with("until ") {
            format!("waits {it}")
        } else {
            it.into()
        }
    };
    let said = row.needs_you.as_ref().map(|need| &*need.message).or(waiting).unwrap_or_default();
    let link =
        row.pull_request.as_ref().filter(|url| row.stage < Stage::Landed && !said.contains(*url));
    let parent = row
        .on
        .as_ref()
        .filter(|it| row.stage < Stage::Landed && !said.contains(&format!("`{it}`")));
    let notes = [
        parent.map(|parent| (DIM, format!("is on {parent}"))),
        (!conflicts.is_empty()).then(|| (YELLOW, format!("conflicts with {conflicts}"))),
        waiting.map(|it| (DIM, waits(it))),
        link.map(|url| (DIM, format!("its pull request is {url}"))),
    ];
    notes.into_iter().flatten().chain(reviewer_note(row)).collect()
}

/// What came of its review, unless what it needs has told that.
fn reviewer_note(row: &Row) -> Option<Cell> {
    let reviewer = row.reviewer.as_ref().filter(|_| row.stage < Stage::Landed)?;
    let is_told = row.needs_you.as_ref().is_some_and(|it| it.code == Code::Reviewer.to_string());
    let findings = clipped(reviewer.findings.as_deref().unwrap_or_default(), LONGEST_WORDS);
    let note = match reviewer.state {
        ReviewState::Passed if row.stage != Stage::Working => "its reviewer has passed it".into(),
        ReviewState::Overruled => "a person has overruled its reviewer".into(),
        ReviewState::Failed if !is_told => format!("its reviewer found \"{findings}\""),
        _ => return None,
    };
    Some((DIM, note))
}

/// Its agent's refused commands, and its summary or else its last words, unless what it needs has told them.
fn agent_notes(row: &Row) -> impl Iterator<Item = Cell> {
    let agent = &row.agent;
    let is_told = |text: &str| {
        let end = clipped(text.lines().next_back().unwrap_or_default(), 400);
        row.needs_you.as_ref().is_some_and(|need| need.message.contains(&end))
    };
    let refused = refusals(agent.refused, &agent.refusals).filter(|it| !is_told(it));
    let said =
        agent.last_words.as_deref().filter(|it| row.stage != Stage::Archived && !is_told(it));
    let said = said.map(|words| (DIM, format!("said \"{}\"", clipped_start(words, LONGEST_WORDS))));
    // A summary is out of date while its work is being redone.
    let summary = row.summary.as_deref().filter(|_| row.stage != Stage::Working);
    let summary = summary.map(|text| {
        (!is_told(text)).then(|| (DIM, format!("reports \"{}\"", clipped(text, LONGEST_WORDS))))
    });
    refused.map(|it| (YELLOW, it)).into_iter().chain(summary.unwrap_or(said))
}

/// The line that sums it up.
pub fn total(status: &Status) -> String {
    sum_up(status, status.workspaces.iter())
}

/// The same, of only the tasks that are still open.
pub fn brief(status: &Status) -> String {
    sum_up(status, status.workspaces.iter().filter(|row| row.outcome.is_none()))
}

fn sum_up<'a>(status: &Status, rows: impl Iterator<Item = &'a Row>) -> String {
    let kinds = rows.map(|row| (row.outcome, row.outcome.is_none().then_some(row.stage)));
    let counts = tally(kinds, |(outcome, stage)| list(outcome) + &list(stage));
    let has_tasks = !status.workspaces.is_empty() || !status.finished.is_empty();
    match &*counts {
        "" if has_tasks => format!("No open tasks. {}.", verdict(status)),
        "" if status.needs_you.is_empty()
            && status.to_apply.is_empty()
            && status.undeclared.is_empty() =>
        {
            "No workspaces.".into()
        }
        "" => format!("No workspaces. {}.", verdict(status)),
        _ => format!("{counts}. {}.", verdict(status)),
    }
}

/// Only this may say that nothing needs you.
pub fn verdict(status: &Status) -> String {
    let Status { to_apply, undeclared, .. } = status;
    match status.needs().count() {
        _ if status.is_sketch => "Looking for uncommitted work".into(),
        0 if !to_apply.is_empty() => format!("{} to apply", count(to_apply.len(), "action")),
        0 if !undeclared.is_empty() => format!("{} not in the manifest", undeclared.len()),
        0 => "Nothing needs you".into(),
        1 => "1 needs you".into(),
        needy => format!("{needy} need you"),
    }
}

/// A number in few characters, such as `412k` or `1.2M`.
pub fn short_number(number: u64) -> String {
    match number {
        0..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{}k", number / 1000),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Shortens a branch name while keeping its end, where branches tend to differ.
fn shortened(name: &str, most: usize) -> String {
    let letters = Vec::from_iter(name.chars());
    if letters.len() <= most {
        name.into()
    } else {
        format!(
            "{}…{}",
            String::from_iter(&letters[..most / 3]),
            String::from_iter(&letters[letters.len() + most / 3 + 1 - most..])
        )
    }
}

/// Lines that fit the width, if their words do. Those after the first are indented by at least two.
pub fn wrapped(indent: &str, text: &str, style: Style) -> String {
    let mut lines = vec![String::from(indent)];
    for word in inert(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.trim().is_empty() => *line += word,
            Some(line) if line.width() + word.width() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("{indent:2}{word}")),
        }
    }
    lines.iter().map(|line| paint(style, line) + "\n").collect()
}
