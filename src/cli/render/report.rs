//! The report of the tasks, as text and as Markdown. The HTML report is made of the same parts.

use jiff::{SignedDuration, Timestamp};
use reconcilers::facts::TaskOutcome;
use reconcilers::report::story::Story;
use reconcilers::report::table::Stage;
use reconcilers::text::{clipped, clipped_start, count, inert, list, roughly, some_of};
use unicode_width::UnicodeWidthChar;

use super::literal;
use super::status::{self, WIDTH, short_number, wrapped};
use super::table::PLAIN;
use crate::cli::terminal::{BOLD, DIM, YELLOW, paint};
use crate::engine::report::TaskReport;

const LONGEST_SUMMARY: usize = 600;
const LONGEST_REMARK: usize = 160;
const QUEUED_NAMED: usize = 12;

/// The tasks that stand under one heading.
pub struct Group<'a> {
    pub heading: &'static str,
    pub tasks: Vec<&'a Story>,
}

/// Those that have begun, by what became of them.
pub fn groups(report: &TaskReport) -> Vec<Group<'_>> {
    let kinds = [
        ("Landed", Some(TaskOutcome::Landed)),
        ("Needed no change", Some(TaskOutcome::NoChange)),
        ("Reverted", Some(TaskOutcome::Reverted)),
        ("Dropped", Some(TaskOutcome::Dropped)),
        ("Still open", None),
    ];
    let groups = kinds.map(|(heading, outcome)| {
        let is_in =
            |it: &&Story| it.outcome == outcome && it.stage.is_none_or(|it| it > Stage::Queued);
        Group { heading, tasks: report.tasks.iter().filter(is_in).collect() }
    });
    groups.into_iter().filter(|it| !it.tasks.is_empty()).collect()
}

/// The tasks that are still to begin, in one sentence.
pub fn queued(report: &TaskReport) -> Option<String> {
    let queued = report.tasks.iter().filter(|it| it.stage == Some(Stage::Queued));
    let names = some_of(queued.map(|it| &it.branch), QUEUED_NAMED);
    (!names.is_empty()).then(|| format!("Not begun: {names}."))
}

fn heading(report: &TaskReport) -> String {
    format!(
        "{}, the last {}",
        report.project,
        roughly(Timestamp::now().duration_since(report.since))
    )
}

/// What happened, what it cost, and whether a person is needed.
pub fn overview(report: &TaskReport) -> String {
    let counts = list(
        groups(report).iter().map(|it| format!("{} {}", it.tasks.len(), it.heading.to_lowercase())),
    );
    let sum = |part: fn(&Story) -> u64| report.tasks.iter().map(part).fold(0, u64::saturating_add);
    let cost = cost(sum(|it| it.seconds), sum(|it| it.tokens));
    let sentences = [
        Some(if counts.is_empty() { "No task has ended or is under way".into() } else { counts }),
        cost.map(|it| format!("The agents took {it}")),
        Some(status::verdict(&report.status)),
    ];
    Vec::from_iter(sentences.into_iter().flatten().map(|it| it + ".")).join(" ")
}

fn cost(seconds: u64, tokens: u64) -> Option<String> {
    let time = SignedDuration::from_secs(seconds.try_into().unwrap_or(i64::MAX));
    let parts = [
        (seconds > 0).then(|| roughly(time)),
        (tokens > 0).then(|| format!("{} tokens", short_number(tokens))),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join(" and ")).filter(|it| !it.is_empty())
}

/// Its stage or commit, its size and its cost.
pub fn figures(task: &Story) -> String {
    let by = if task.outcome == Some(TaskOutcome::Reverted) { "by " } else { "" };
    let parts = [
        task.stage.map(|it| it.to_string()),
        task.commit.as_ref().map(|it| format!("{by}{}", it.short())),
        task.size.as_ref().filter(|it| it.files > 0).map(|it| it.to_string()),
        cost(task.seconds, task.tokens),
        (task.attempts > 1).then(|| count(task.attempts, "attempt")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}

/// Its agent's summary in quotes, or else the last thing that the agent said.
pub fn words(task: &Story) -> Option<String> {
    if let Some(summary) = &task.summary {
        return Some(format!("\"{}\"", clipped(summary, LONGEST_SUMMARY)));
    }
    let last = clipped_start(task.last_words.as_deref()?, LONGEST_REMARK);
    Some(format!("No summary. It last said \"{last}\""))
}

/// What a careful reader should know of it.
pub fn cautions(task: &Story) -> Vec<String> {
    let with_last = |what: String, all: &[String]| match all.last() {
        Some(last) => format!("{what}, last: {}", clipped(last, LONGEST_REMARK)),
        None => what,
    };
    let tests = &task.changed_tests;
    let idle = task
        .proved_nothing
        .iter()
        .map(|check| format!("Its check {check} proved nothing: it passes without this work too"));
    let others = [
        (!tests.is_empty()).then(|| format!("Edits or deletes tests: {}", some_of(tests, 5))),
        (task.sent_back > 0).then(|| {
            with_last(format!("Sent back {}", count(task.sent_back, "time")), &task.reasons)
        }),
        (task.refused > 0).then(|| {
            with_last(format!("{} refused", count(task.refused, "command")), &task.refused_commands)
        }),
    ];
    idle.chain(others.into_iter().flatten()).collect()
}

pub fn text(report: &TaskReport) -> String {
    let line = |indent, text: &str, style| wrapped(indent, &breakable(text), style);
    let mut text = line("", &heading(report), BOLD) + &line("", &overview(report), PLAIN) + "\n";
    if !report.needs_you.is_empty() {
        text += &format!(
            "{}\n\n{}",
            paint(BOLD.underline(), "Needs you"),
            status::needs(&report.status)
        );
    }
    for Group { heading, tasks } in groups(report) {
        text += &format!("{}\n\n", paint(BOLD.underline(), heading));
        for task in tasks {
            let title =
                task.title.as_deref().map(|it| format!(": {}", clipped(it, LONGEST_REMARK)));
            text += &line("", &format!("{}{}", task.branch, title.unwrap_or_default()), BOLD);
            let figures = Some(figures(task)).filter(|it| !it.is_empty());
            text.extend(figures.map(|it| line("  ", &it, DIM)));
            text.extend(words(task).map(|it| line("  ", &it, PLAIN)));
            text.extend(cautions(task).iter().map(|it| line("  ", &format!("! {it}"), YELLOW)));
            text += "\n";
        }
    }
    text.extend(queued(report).map(|it| line("", &it, DIM)));
    text.trim_end().to_owned() + "\n"
}

/// Puts a space into any word that is wider than a line, as in a language that has none.
fn breakable(text: &str) -> String {
    let mut spaced = String::new();
    let mut run = 0;
    for letter in inert(text).chars() {
        let width = letter.width().unwrap_or(0);
        run = if letter == ' ' { 0 } else { run + width };
        if run > WIDTH - 2 {
            spaced.push(' ');
            run = width;
        }
        spaced.push(letter);
    }
    spaced
}

/// Lists and no table, since few chats draw tables.
pub fn markdown(report: &TaskReport) -> String {
    let mut text = format!("## {}\n\n{}\n", literal(&heading(report)), overview(report));
    if !report.needs_you.is_empty() {
        text += "\n### Needs you\n\n";
    }
    for need in &report.needs_you {
        let name = literal(need.address.as_deref().unwrap_or("project"));
        let message = literal(&clipped(&need.message, LONGEST_SUMMARY));
        text += &format!("- **{name}**: {message}\n  - Next: {}\n", hint(&need.hint));
    }
    for Group { heading, tasks } in groups(report) {
        text += &format!("\n### {heading}\n\n");
        for task in tasks {
            let title = task.title.as_deref().map(|it| format!(": {}", literal(it)));
            let figures =
                Some(figures(task)).filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
            let name = literal(task.branch.as_str());
            text += &format!(
                "- **{name}**{}{}\n",
                title.unwrap_or_default(),
                figures.unwrap_or_default()
            );
            text.extend(words(task).map(|it| format!("  - {}\n", literal(&it))));
            text.extend(cautions(task).iter().map(|it| format!("  - {}\n", literal(it))));
        }
    }
    text.extend(queued(report).map(|it| format!("\n{}\n", literal(&it))));
    text
}

/// Its commands stay code, so that they can be pasted.
fn hint(text: &str) -> String {
    let part = |(at, part): (usize, &str)| match at % 2 {
        0 => literal(part),
        _ => format!("`{}`", inert(part).replace('\n', " ")),
    };
    code_spans(text).into_iter().enumerate().map(part).collect()
}

/// Prose and code by turns. A text that is only a command is all code.
pub fn code_spans(text: &str) -> Vec<&str> {
    if text.starts_with("hiveform ") && !text.contains('`') {
        vec!["", text]
    } else {
        text.split('`').collect()
    }
}
