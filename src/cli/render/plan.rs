//! A plan as text: actions with their diffs, findings, and a one-line total.

use anstyle::Style;
use reconcilers::plan::Plan;
use reconcilers::plan::action::Action;
use reconcilers::plan::finding::{Finding, Kind};
use reconcilers::plan::op::Op;
use reconcilers::text::{inert, list};

use super::{column_width, hanging, tally};
use crate::cli::terminal::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};

pub fn plan(plan: &Plan) -> String {
    body(plan) + &total(plan)
}

pub fn body(plan: &Plan) -> String {
    let addresses =
        plan.actions.iter().map(|a| &a.address).chain(plan.findings.iter().map(|f| &f.address));
    let width = column_width(addresses.chain(plan.notes.iter().map(|(address, _)| address)));
    // Workspaces and agents are listed before the other resources.
    let (work, rest): (Vec<_>, Vec<_>) =
        plan.actions.iter().partition(|it| it.address.concerns().is_some());
    let mut text: String =
        work.into_iter().chain(rest).map(|planned| action(planned, width)).collect();
    let mut remarks = findings(&plan.findings, width);
    for (address, note) in &plan.notes {
        remarks += &line(DIM, ' ', address, width, "note", note);
    }
    if !remarks.is_empty() {
        text += &(remarks + "\n");
    }
    text
}

/// `+ address  verb  text`, in the columns that every listing of resources shares.
pub fn line(
    style: Style,
    sign: char,
    address: impl std::fmt::Display,
    width: usize,
    verb: &str,
    text: &str,
) -> String {
    let sign = paint(style, sign);
    let address = paint(BOLD, format!("{:width$}", address.to_string()));
    if text.is_empty() {
        return format!("{sign} {address}  {}\n", paint(style, verb));
    }
    format!("{sign} {address}  {}  {}\n", paint(style, format!("{verb:9}")), hanging(4, text))
}

fn action(action: &Action, width: usize) -> String {
    let op = action.change.op();
    let (style, sign) = match op {
        _ if action.change.is_destructive() => (RED, '-'),
        Op::Create | Op::Restore | Op::Start => (GREEN, '+'),
        Op::Archive | Op::Close | Op::Remove | Op::Stop => (YELLOW, '-'),
        _ => (YELLOW, '~'),
    };
    let mut text = line(style, sign, &action.address, width, &op.to_string(), &action.reason);
    let elsewhere = list(action.after.iter().filter(|earlier| {
        earlier.address.concerns().is_none()
            || earlier.address.concerns() != action.address.concerns()
    }));
    if !elsewhere.is_empty() {
        text += &format!("    {}\n", paint(DIM, format!("after {elsewhere}")));
    }
    text + &diff(&action.diff) + "\n"
}

/// Line numbers say nothing about a resource, so a hunk's header shows only as a gap.
pub fn diff(diff: &str) -> String {
    let shown = diff.lines().skip(1).map(|line| match line.chars().next() {
        Some('+') => paint(GREEN, line),
        Some('-') => paint(RED, line),
        Some('@') => paint(DIM, " ..."),
        _ => inert(line),
    });
    shown.map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect()
}

/// A run of findings with the same hint shows it once.
pub fn findings(findings: &[Finding], width: usize) -> String {
    let mut text = String::new();
    for run in findings.chunk_by(|a, b| a.hint == b.hint) {
        for Finding { address, kind, message, .. } in run {
            let (style, sign) = kind_style(*kind);
            text += &line(style, sign, address, width, &kind.to_string(), message);
        }
        text += &hint(&run[0].hint);
    }
    text
}

pub fn hint(hint: &str) -> String {
    format!("    {} {}\n", paint(CYAN, "next:"), hanging(10, hint))
}

pub fn kind_style(kind: Kind) -> (Style, char) {
    match kind {
        Kind::Unknown => (RED, '?'),
        Kind::Blocked | Kind::Unhealthy => (RED, '!'),
        Kind::Unmanaged => (YELLOW, '!'),
        Kind::Waiting => (DIM, ' '),
    }
}

fn total(plan: &Plan) -> String {
    let actions =
        tally(plan.actions.iter().map(|action| action.change.op()), |op| format!("to {op}"));
    let findings = tally(plan.findings.iter().map(|finding| finding.kind), Kind::to_string);
    let total = match (actions.as_str(), findings.as_str()) {
        ("", "") => "No changes.".to_owned(),
        ("", _) => format!("No changes; {findings}."),
        (_, "") => format!("Plan: {actions}."),
        _ => format!("Plan: {actions}; {findings}."),
    };
    paint(BOLD, total) + "\n"
}
