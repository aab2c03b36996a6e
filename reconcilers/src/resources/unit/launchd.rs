//! A unit as a launch agent's property list.

use super::spec::Unit;
use crate::facts::{Part, Texts};

pub(super) fn texts(unit: &Unit) -> Texts {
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
        match unit.every {
            Some(every) => ("StartInterval", format!("<integer>{}</integer>", every.0.as_secs())),
            None => ("KeepAlive", yes()),
        },
    ];
    entries.extend(unit.is_sweep.then(|| ("AbandonProcessGroup", yes())));
    let entries: String =
        entries.iter().map(|(key, value)| format!("  <key>{key}</key> {value}\n")).collect();
    // The mark is no XML comment, since a comment cannot hold the `--` that a name can.
    let plist = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n  \
         <key>Comment</key> {}\n{entries}</dict>\n</plist>\n",
        string(&unit.mark)
    );
    [(Part::Plist, plist)].into()
}

pub(super) fn string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}
