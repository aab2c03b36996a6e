//! Drift as one page that loads nothing and runs nothing.

use std::collections::HashMap;

use anyhow::Result;
use askama::Template;
use reconcilers::plan::Existence;
use reconcilers::plan::address::Address;
use reconcilers::text::inert;

use super::picture::{CARD, Layout, Timeline, lay_out, timeline};
use super::{NO_PROJECTS, age, ago, label, last_sweep, verdict};
use crate::engine::drift::{Item, ItemKind, Node, Report};

#[derive(Template)]
#[template(path = "report.html", config = "src/cli/render/drift/askama.toml")]
struct Page<'a> {
    style: &'static str,
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    report: &'a Report,
    tone: &'static str,
    /// Each has a number, what it counts, and its tone.
    tiles: [(usize, &'static str, &'static str); 5],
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

pub fn html(reports: &[Report]) -> Result<String> {
    let sections = reports.iter().map(Section::new).collect();
    Ok(inert(Page { style: include_str!("report.css"), sections }.render()?) + "\n")
}

impl<'a> Section<'a> {
    fn new(report: &'a Report) -> Self {
        let Report { items, workspaces, .. } = report;
        let numbered = items.iter().enumerate().rev();
        let pressing: HashMap<_, _> = numbered.map(|(at, item)| (&item.address, at)).collect();
        let layout = lay_out(workspaces);
        let card = |(node, &(x, y)): (&'a Node, _)| {
            let item = pressing.get(&Address::Workspace(node.branch.clone()).to_string()).copied();
            let (tone, state, detail) = match (item.map(|at| &items[at]), &node.waiting) {
                (Some(it), _) if it.kind == ItemKind::Change => {
                    (tone(it), format!("to {}", it.code), &*it.message)
                }
                (Some(it), _) => (tone(it), it.code.replace('_', " "), &*it.message),
                (None, Some(why)) => ("wait", "waiting".into(), &**why),
                (None, None) if node.status == Existence::Open => ("good", String::new(), ""),
                (None, None) => ("idle", String::new(), ""),
            };
            let state = format!("{} · {state}", node.status).trim_end_matches([' ', '·']).into();
            Card { node, x, y, tone, state, detail: detail.into(), item }
        };
        let changes = items.iter().filter(|item| item.kind == ItemKind::Change).count();
        let with = |status| workspaces.iter().filter(|node| node.status == status).count();
        Self {
            report,
            tone: items.first().map_or("good", tone),
            tiles: [
                (items.len() - changes, "need a person", "bad"),
                (changes, "to apply", "warn"),
                (with(Existence::Open), "open", "good"),
                (
                    workspaces.iter().filter(|node| node.waiting.is_some()).count(),
                    "waiting",
                    "wait",
                ),
                (with(Existence::Archived), "archived", "idle"),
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
