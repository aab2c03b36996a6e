//! Drift as one page that loads nothing and runs nothing.

use std::collections::HashMap;

use anyhow::Result;
use askama::Template;
use reconcilers::facts::TaskOutcome;
use reconcilers::plan::Existence;
use reconcilers::plan::address::Address;
use reconcilers::report::story::Story;
use reconcilers::report::table::Stage;
use reconcilers::resources::agent::AgentStatus;
use reconcilers::text::inert;

use super::picture::{CARD, Layout, Timeline, lay_out, timeline};
use super::{NO_PROJECTS, age, ago, label, last_sweep, verdict};
use crate::cli::render;
use crate::cli::render::report::{cautions, code_spans, figures, groups, overview, queued, words};
use crate::engine::drift::{Item, ItemKind, Node, Report};
use crate::engine::report::TaskReport;

#[derive(Template)]
#[template(path = "report.html", config = "src/cli/render/drift/askama.toml")]
struct Page<'a> {
    style: &'static str,
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    report: &'a Report,
    tasks: &'a TaskReport,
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

/// Each project has a report of its drift, and one of its tasks.
pub fn html(reports: &[Report], tasks: &[TaskReport]) -> Result<String> {
    let sections =
        reports.iter().zip(tasks).map(|(report, tasks)| Section::new(report, tasks)).collect();
    Ok(inert(Page { style: include_str!("report.css"), sections }.render()?) + "\n")
}

impl<'a> Section<'a> {
    fn new(report: &'a Report, tasks: &'a TaskReport) -> Self {
        let status = &tasks.status;
        let Report { items, workspaces, .. } = report;
        let numbered = items.iter().enumerate().rev();
        let pressing: HashMap<_, _> = numbered
            .map(|(at, item)| (item.address.replacen("agent.", "workspace.", 1), at))
            .collect();
        let rows =
            HashMap::<_, _>::from_iter(status.workspaces.iter().map(|row| (&row.branch, row)));
        let layout = lay_out(workspaces);
        let card = |(node, &(x, y)): (&'a Node, _)| {
            let item = pressing.get(&Address::Workspace(node.branch.clone()).to_string()).copied();
            let (tone, state, detail) = match (item.map(|at| &items[at]), &node.waiting) {
                (Some(it), _) if it.kind == ItemKind::Change => {
                    (tone(it), format!("to {}", it.code), &*it.message)
                }
                (Some(it), _) => (tone(it), it.code.replace('_', " "), &*it.message),
                (None, _) if rows.get(&node.branch).is_some_and(|it| it.stage == Stage::Landed) => {
                    ("good", String::new(), "")
                }
                (None, Some(why)) => ("wait", "waiting".into(), &**why),
                (None, None) if node.status == Existence::Open => ("good", String::new(), ""),
                (None, None) => ("idle", String::new(), ""),
            };
            let state = format!(
                "{} · {state}",
                rows.get(&node.branch).map_or(node.status.to_string(), |row| row.standing())
            )
            .trim_end_matches([' ', '·'])
            .into();
            Card { node, x, y, tone, state, detail: detail.into(), item }
        };
        let changes = items.iter().filter(|item| item.kind == ItemKind::Change).count();
        let at = |stages: &[Stage]| {
            status.workspaces.iter().filter(|row| stages.contains(&row.stage)).count()
        };
        let landed = tasks.tasks.iter().filter(|it| it.outcome == Some(TaskOutcome::Landed));
        Self {
            report,
            tasks,
            tone: items.first().map_or("good", tone),
            tiles: [
                (landed.count(), "landed", "good"),
                (items.len() - changes, "need a person", "bad"),
                (changes, "to apply", "warn"),
                (at(&[Stage::Working]), "at work", "wait"),
                (at(&[Stage::Review, Stage::Landing]), "to land", "wait"),
                (at(&[Stage::Queued]), "queued", "idle"),
            ],
            cards: workspaces.iter().zip(&layout.corners).map(card).collect(),
            layout,
            timeline: timeline(report),
        }
    }
}

fn tone(item: &Item) -> &'static str {
    if item.kind < ItemKind::Unmanaged { "bad" } else { "warn" }
}

/// What an open task's row says of the present.
fn remarks(report: &TaskReport, task: &Story) -> String {
    let mut rows = report.status.workspaces.iter();
    let Some(row) = rows.find(|it| it.branch == task.branch && task.outcome.is_none()) else {
        return String::new();
    };
    let need =
        row.needs_you.iter().map(|need| format!("needs you: {}", need.code.replace('_', " ")));
    let agent =
        (row.agent.state != AgentStatus::None).then(|| format!("its agent is {}", row.agent.state));
    let place = row.place.map(|place| format!("number {place} in the merge queue"));
    let notes = render::status::obstacles(row).into_iter().map(|(_, note)| note);
    Vec::from_iter(need.chain(agent).chain(place).chain(notes)).join("; ")
}

fn task_tone(task: &Story) -> &'static str {
    match task.outcome {
        Some(TaskOutcome::Landed | TaskOutcome::NoChange) => "good",
        Some(TaskOutcome::Reverted) => "warn",
        Some(TaskOutcome::Dropped) => "idle",
        None => "wait",
    }
}

fn diff_tone(line: &str) -> &'static str {
    match line.chars().next() {
        Some('+') => "add",
        Some('-') => "cut",
        Some('@') => "gap",
        _ => "same",
    }
}
