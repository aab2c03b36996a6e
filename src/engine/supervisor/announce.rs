//! Telling people and the Primary of drift, once for each item.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, anyhow};
use reconcilers::manifest::Argv;
use reconcilers::names::sha256_hex;
use reconcilers::plan::code::Code;
use reconcilers::text::{clipped, clipped_start, count, inert, list, some_of};

use super::{Notices, Sweep};
use crate::adapters::commands::unattended_process;
use crate::engine::drift::{Item, Report};

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_MAILED: usize = 20;

/// Runs the `notify` command for the items that it has not been told of. It gets them on stdin too.
pub fn notify(
    sweep: &Sweep,
    command: &Argv,
    report: &Report,
    items: &[&Item],
    told: &mut BTreeSet<String>,
) -> Result<()> {
    let had_drift = !told.is_empty();
    deliver(items, told, |new| {
        let summary = match new {
            [] if had_drift && items.is_empty() => {
                format!("hiveform: {}: all clear", report.project.name)
            }
            [] => return Ok(()),
            _ => summary(report, new),
        };
        let command = command.expand(&[("summary", &summary)]).map_err(|cause| anyhow!(cause))?;
        let process = unattended_process(&command, &sweep.primary).env("HIVEFORM_SUMMARY", summary);
        // A file, since the command need not read it.
        let process = process.input_from_file((serde_json::to_string(new)? + "\n").as_bytes())?;
        process.timeout(NOTIFY_TIMEOUT).stdout().map(drop)
    })
}

/// Mails the Primary the new items. A sweep ends by saving its report, so the `previous` report
/// distinguishes a repeat after a crash from news.
pub fn mail(
    sweep: &Sweep,
    report: &Report,
    items: &[&Item],
    previous: Option<&Report>,
    told: &mut BTreeSet<String>,
) -> Result<()> {
    deliver(items, told, |new| {
        if new.is_empty() {
            return Ok(());
        }
        let line = |item: &&Item| format!("- {}: {}\n", item.address, inert(&item.message));
        let lines: String = new.iter().take(MOST_MAILED).map(line).collect();
        let body = format!("{}\n{lines}`hiveform drift` has the details.", summary(report, new));
        let since = list(previous.map(|previous| previous.created_at));
        let hash = format!("drift:{since}:{}", sha256_hex(list(new.iter().map(|item| &item.id))));
        let notices = Notices::new(sweep.site, &sweep.primary);
        notices.send(&hash, &body)?;
        notices.publish()
    })
}

/// Gives `send` the items that are not in `told`, which changes only if that succeeds.
fn deliver(
    items: &[&Item],
    told: &mut BTreeSet<String>,
    send: impl FnOnce(&[&Item]) -> Result<()>,
) -> Result<()> {
    send(&items.iter().copied().filter(|item| !told.contains(&item.id)).collect::<Vec<_>>())?;
    *told = items.iter().map(|item| item.id.clone()).collect();
    Ok(())
}

/// One line, which never starts with the `-` of an option.
fn summary(report: &Report, new: &[&Item]) -> String {
    let items = some_of(
        new.iter().map(|item| match item.code == Code::Question.to_string() {
            true => format!("{} asks {:?}", item.address, clipped(&item.message, 200)),
            false => format!("{} ({}){}", item.address, item.code, last_words(item)),
        }),
        3,
    );
    let name = &report.project.name;
    let count = count(new.len(), "new drift item");
    inert(format!("hiveform: {name}: {count}: {items}")).replace('\n', " ")
}

/// The end of what an agent's finding quotes.
fn last_words(item: &Item) -> String {
    let quoted = Vec::from_iter(item.message.lines().filter_map(|line| line.strip_prefix("| ")));
    if quoted.is_empty() || !item.address.starts_with("agent.") {
        return String::new();
    }
    format!(" said {:?}", clipped_start(&quoted.join(" "), 200))
}
