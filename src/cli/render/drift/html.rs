//! Drift as one page that loads nothing and runs nothing.

use std::collections::HashMap;

use anyhow::Result;
use askama::Template;
use reconcilers::plan::Existence;
use reconcilers::plan::address::Address;
use reconcilers::status::table::{Row, Stage, Status};
use reconcilers::text::inert;

use super::picture::{CARD, Layout, Timeline, lay_out, timeline};
use super::{NO_PROJECTS, age, ago, label, last_sweep, verdict};
use crate::cli::render;
use crate::engine::drift::{Item, ItemKind, Node, Report};

#[derive(Template)]
#[template(path = "report.html", config = "src/cli/render/drift/askama.toml")]
struct Page<'a> {
    style: &'static str,
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    report: &'a Report,
    status: &'a Status,
    /// Oldest first.
    landed: Vec<&'a Row>,
    tone: &'static str,
    /// Each has a number, what it counts, and its tone.
    tiles: [(usize, &'static str, &'static str); 6],
    layout: Layout,
    cards: Vec<Card<'a>>,
    timeline: Option<Timeline>,
}

struct Card<'a> {
    node: &'a Node,
    x: usize,
    y: usize,
    tone: &'static str,
    state: String,
    detail: String,
    /// The number of its most pressing item.
    item: Option<usize>,
}

/// There is a status for each report.
pub fn html(reports: &[Report], statuses: &[Status]) -> Result<String> {
    let sections =
        reports.iter().zip(statuses).map(|(report, status)| Section::new(report, status)).collect();
    Ok(inert(Page { style: include_str!("report.css"), sections }.render()?) + "\n")
}

impl<'a> Section<'a> {
    fn new(report: &'a Report, status: &'a Status) -> Self {
        let Report { items, workspaces, .. } = report;
        let numbered = items.iter().enumerate().rev();
        let pressing: HashMap<_, _> = numbered
            .map(|(at, item)| (item.address.replacen("agent.", "workspace.", 1), at))
            .collect();
        let stages = HashMap::<_, _>::from_iter(
            status.workspaces.iter().map(|row| (&row.branch, row.stage)),
        );
        let layout = lay_out(workspaces);
        let card = |(node, &(x, y)): (&'a Node, _)| {
            let item = pressing.get(&Address::Workspace(node.branch.clone()).to_string()).copied();
            let (tone, state, detail) = match (item.map(|at| &items[at]), &node.waiting) {
                (Some(it), _) if it.kind == ItemKind::Change => {
                    (tone(it), format!("to {}", it.code), &*it.message)
                }
                (Some(it), _) => (tone(it), it.code.replace('_', " "), &*it.message),
                (None, _) if stages.get(&node.branch) == Some(&Stage::Landed) => {
                    ("good", String::new(), "")
                }
                (None, Some(why)) => ("wait", "waiting".into(), &**why),
                (None, None) if node.status == Existence::Open => ("good", String::new(), ""),
                (None, None) => ("idle", String::new(), ""),
            };
            let state = format!(
                "{} · {state}",
                stages.get(&node.branch).map_or(node.status.to_string(), Stage::to_string)
            )
            .trim_end_matches([' ', '·'])
            .into();
            Card { node, x, y, tone, state, detail: detail.into(), item }
        };
        let changes = items.iter().filter(|item| item.kind == ItemKind::Change).count();
        let at = |stages: &[Stage]| {
            status.workspaces.iter().filter(|row| stages.contains(&row.stage)).count()
        };
        let mut landed =
            Vec::from_iter(status.workspaces.iter().filter(|row| row.landed_as.is_some()));
        landed.sort_by_key(|row| row.landed_at);
        Self {
            report,
            status,
            tone: items.first().map_or("good", tone),
            tiles: [
                (landed.len(), "landed", "good"),
                (items.len() - changes, "need a person", "bad"),
                (changes, "to apply", "warn"),
                (at(&[Stage::Working]), "at work", "wait"),
                (at(&[Stage::Review, Stage::Landing]), "to land", "wait"),
                (at(&[Stage::Queued]), "queued", "idle"),
            ],
            landed,
            cards: workspaces.iter().zip(&layout.corners).map(card).collect(),
            layout,
            timeline: timeline(report),
        }
    }
}

fn tone(item: &Item) -> &'static str {
    if item.kind < ItemKind::Unmanaged { "bad" } else { "warn" }
}

/// What a row says beside its cells.
fn remarks(row: &Row) -> String {
    let place = row.place.map(|place| format!("number {place} in the merge queue"));
    let notes = render::status::notes(row).into_iter().map(|(_, note)| note);
    Vec::from_iter(
        row.needs_you.iter().map(|need| need.code.replace('_', " ")).chain(place).chain(notes),
    )
    .join("; ")
}

fn tokens(row: &Row) -> String {
    row.agent.tokens.map(render::status::short_number).unwrap_or_default()
}

/// Prose and code by turns. A text that is only a command is all code.
fn code_spans(text: &str) -> Vec<&str> {
    if text.starts_with("hiveform ") { vec!["", text] } else { text.split('`').collect() }
}

fn diff_tone(line: &str) -> &'static str {
    match line.chars().next() {
        Some('+') => "add",
        Some('-') => "cut",
        Some('@') => "gap",
        _ => "same",
    }
}
