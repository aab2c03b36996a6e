//! Recognising anti-hall's units, and what they point at.

use std::path::Path;

use reconcilers::facts::{AntiHallDuty, AntiHallUnit, Part, Seen};

use crate::adapters::project::mesh_id;
use crate::adapters::site::Site;

/// The name of its engine's unit, except under launchd.
pub const ENGINE: &str = "anti-hall-engine";

/// With an ingest unit's suffix, which names its project.
pub fn duty(id: &str) -> Option<(AntiHallDuty, &str)> {
    if id == ENGINE || id == "com.anti-hall.engine" {
        return Some((AntiHallDuty::Engine, ""));
    }
    let rest =
        id.strip_prefix("anti-hall-devswarm-").or(id.strip_prefix("com.anti-hall.devswarm-"))?;
    match rest.split_once(['-', '.']).unwrap_or((rest, "")) {
        ("supervisor", "") => Some((AntiHallDuty::Supervisor, "")),
        ("ingest", suffix) => Some((AntiHallDuty::Ingest, suffix)),
        _ => None,
    }
}

/// The id and text of the unit that `line` runs. Ingest has a comment above it; the others have none.
pub fn in_crontab(previous: &str, line: &str) -> Option<(String, String)> {
    match previous.strip_prefix("# ").filter(|id| duty(id).is_some()) {
        Some(id) => Some((id.into(), format!("{previous}\n{line}\n"))),
        None if line.contains("/ah-engine") && line.contains(" serve") => {
            Some((ENGINE.into(), format!("{line}\n")))
        }
        None => (line.contains("/devswarm-supervisor.js"))
            .then(|| ("anti-hall-devswarm-supervisor".into(), format!("{line}\n"))),
    }
}

/// What a unit does and points at, if it is one of anti-hall's.
pub fn inspect(site: &Site, id: String, seen: Seen) -> Option<AntiHallUnit> {
    let (duty, suffix) = duty(&id)?;
    let (folder, command) = (seen.texts.iter())
        .find_map(|(part, text)| match part {
            Part::Service => Some(in_service(text)),
            Part::Plist => Some(in_plist(text)),
            Part::Crontab => Some(in_cron_line(text.lines().last()?)),
            Part::Timer => None,
        })
        .unwrap_or_default();
    let is_primary = |folder: &String| mesh_id(Path::new(folder)) == site.project.primary_id();
    let is_gone =
        |path: &String| path.starts_with('/') && matches!(std::fs::exists(path), Ok(false));
    Some(AntiHallUnit {
        duty,
        is_for_project: duty != AntiHallDuty::Ingest
            || suffix == site.project.key.as_str()
            || folder.as_ref().is_some_and(is_primary),
        gone_folder: folder.filter(is_gone),
        gone_program: command.into_iter().find(is_gone),
        id,
        seen,
    })
}

/// A unit's working folder and the words of its command.
type Target = (Option<String>, Vec<String>);

fn in_service(text: &str) -> Target {
    let setting = |key| text.lines().find_map(|line| line.strip_prefix(key));
    let folder = setting("WorkingDirectory=").map(|folder| folder.trim_matches('"').into());
    (folder, setting("ExecStart=").and_then(shlex::split).unwrap_or_default())
}

fn in_plist(text: &str) -> Target {
    let strings = |key: &str| {
        let after = text.split_once(&format!("<key>{key}</key>")).unwrap_or_default().1;
        let value = after.split("<key>").next().unwrap_or_default();
        value.split("<string>").filter_map(|rest| Some(unescaped(rest.split_once("</string>")?.0)))
    };
    (strings("WorkingDirectory").next(), strings("ProgramArguments").collect())
}

fn unescaped(xml: &str) -> String {
    let entities =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(xml.into(), |text, (entity, plain)| text.replace(entity, plain))
}

fn in_cron_line(line: &str) -> Target {
    let words = shlex::split(&line.replace(r"\%", "%")).unwrap_or_default();
    let folder = words.iter().skip_while(|word| *word != "cd").nth(1).cloned();
    (folder, words.into_iter().take_while(|word| !word.starts_with('>')).collect())
}
