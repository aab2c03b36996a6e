//! A unit as a systemd service and timer. Each setting has quoting rules of its own.

use super::spec::Unit;
use crate::facts::{Part, Texts};

pub(super) fn texts(unit: &Unit) -> Texts {
    let Unit { mark, id, .. } = unit;
    let head = format!("# {mark} (edit hiveform.toml, not this file)\n[Unit]\nDescription={id}\n");
    let kind = match unit.every {
        None => "Type=exec\nRestart=always\nRestartSec=5\n",
        // The timer starts it again if it ends. The agents share a sweep's control group, so neither
        // its end nor the kernel's kill of one process for its memory may end the rest.
        Some(_) if unit.is_sweep && unit.command.last().is_some_and(|word| word == "--watch") => {
            "Type=exec\nKillMode=process\nOOMPolicy=continue\n"
        }
        Some(_) if unit.is_sweep => "Type=oneshot\nKillMode=process\nOOMPolicy=continue\n",
        Some(_) => "Type=oneshot\n",
    };
    let environment: String = (unit.environment.iter())
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    // The last `/` keeps a final space from being trimmed, and a final `\` from joining two lines.
    let service = format!(
        "{head}[Service]\n{kind}ExecStart={}\nWorkingDirectory={}/\n{environment}\
         StandardOutput=append:{}\nStandardError=inherit\n",
        command(&unit.command),
        literal(&unit.folder),
        literal(&unit.log),
    );
    let Some(every) = unit.every else {
        return [(Part::Service, service + "[Install]\nWantedBy=default.target\n")].into();
    };
    let timer = format!(
        "{head}[Timer]\nOnActiveSec=1\nOnUnitActiveSec={}\nAccuracySec=1\n\
         [Install]\nWantedBy=timers.target\n",
        every.0.as_secs()
    );
    [(Part::Service, service), (Part::Timer, timer)].into()
}

fn command(words: &[String]) -> String {
    // systemd refuses or misreads these in a program's path, but not in an argument.
    let through_shell = words[0].contains(['\'', '"', '\\', '$']);
    let shell = ["/bin/sh", "-c", r#"exec "$0" "$@""#].into_iter().filter(|_| through_shell);
    let words = shell.chain(words.iter().map(String::as_str));
    words.map(|word| quoted(word).replace('$', "$$")).collect::<Vec<_>>().join(" ")
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", literal(word).replace('\\', r"\\").replace('"', "\\\""))
}

pub(super) fn literal(text: &str) -> String {
    text.replace('%', "%%")
}
