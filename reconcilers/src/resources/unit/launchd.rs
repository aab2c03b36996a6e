//! A unit as a launch agent's property list.

use std::path::Path;

use super::spec::Unit;
use crate::facts::{Health, Part, Schedule, Surroundings, Texts};
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};

/// Without this key a job loads only in a desktop session. A job that named both sessions would run
/// twice.
const SESSION_KEY: &str = "LimitLoadToSessionType";

/// The folders of a home that macOS opens only to programs that the user has allowed.
const GUARDED: [&str; 5] =
    ["Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage"];

pub(super) fn texts(unit: &Unit, is_headless: bool) -> Texts {
    let arguments: String =
        unit.command.iter().map(|word| format!("    {}\n", string(word))).collect();
    let environment: String = (unit.environment.iter())
        .map(|(name, value)| format!("    <key>{name}</key> {}\n", string(value)))
        .collect();
    let yes = || "<true/>".to_owned();
    let mut entries = vec![
        ("Label", string(&unit.id)),
        ("ProgramArguments", format!("<array>\n{arguments}  </array>")),
        ("WorkingDirectory", string(&unit.folder)),
        ("EnvironmentVariables", format!("<dict>\n{environment}  </dict>")),
        ("StandardOutPath", string(&unit.log)),
        ("StandardErrorPath", string(&unit.log)),
        ("RunAtLoad", yes()),
        // Under any other type the job is throttled, and so are its checks and agents.
        ("ProcessType", string("Interactive")),
        match unit.every {
            Some(every) => ("StartInterval", format!("<integer>{}</integer>", every.0.as_secs())),
            None => ("KeepAlive", yes()),
        },
    ];
    entries.extend(unit.is_sweep.then(|| ("AbandonProcessGroup", yes())));
    entries.extend(is_headless.then(|| (SESSION_KEY, string("Background"))));
    let entries: String =
        entries.iter().map(|(key, value)| format!("  <key>{key}</key> {value}\n")).collect();
    // The mark is not written as an XML comment, since a comment cannot contain `--` and a name
    // can.
    let plist = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n  \
         <key>Comment</key> {}\n{entries}</dict>\n</plist>\n",
        string(&unit.mark)
    );
    [(Part::Plist, plist)].into()
}

/// Whether these texts are of a launch agent that runs outside the desktop session.
pub fn is_for_background(texts: &Texts) -> bool {
    texts.get(&Part::Plist).is_some_and(|text| text.contains(&format!("<key>{SESSION_KEY}</key>")))
}

/// A finding if the project is in a folder that macOS guards. A launch agent does not inherit the
/// terminal's access, and its own access cannot be queried, so this is drift only once a unit has
/// failed.
pub(super) fn guarded_folder(host: &Surroundings, schedule: &Schedule) -> Option<Finding> {
    let within = Path::new(&host.primary).strip_prefix(&host.home).ok()?;
    let folder = GUARDED.iter().find(|folder| within.starts_with(folder))?;
    let has_failed = schedule.units.values().any(|it| matches!(it.health, Health::Failed(_)));
    let kind = if has_failed { Kind::Unhealthy } else { Kind::Waiting };
    let message =
        format!("macOS keeps launch agents out of ~/{folder}, unless you have let them in");
    let hint = format!(
        "move the repository out of it, or add {} under System Settings > Privacy & Security > \
         Full Disk Access",
        host.hiveform
    );
    Some(Finding::new(Address::Units, kind, Code::GuardedFolder, message, hint))
}

pub(super) fn string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}
