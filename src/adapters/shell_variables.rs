//! The variables that the timer takes from the shell that last applied.

use std::collections::BTreeMap;

use super::hosts;
use crate::sys::env::variable;

/// What the timer takes from the shell that last applied. None of these holds a credential.
const FROM_THE_SHELL: [&str; 14] = [
    "PATH",
    "SSH_AUTH_SOCK",
    "GNUPGHOME",
    "SHELL",
    "LANG",
    "LC_ALL",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "JAVA_HOME",
    "GOROOT",
    "GOPATH",
    "PYENV_ROOT",
    "ASDF_DATA_DIR",
    "XDG_CONFIG_HOME",
];

/// The variables that move the hosts' folders come from there too.
fn from_the_shell() -> impl Iterator<Item = &'static str> {
    FROM_THE_SHELL.into_iter().chain(hosts::traces().flat_map(|it| it.folder_variables).copied())
}

/// Whether the timer has this variable, from the shell or from its scheduler.
pub fn timer_has(name: &str) -> bool {
    from_the_shell().any(|it| it == name)
        || ["HOME", "LOGNAME", "USER", "XDG_STATE_HOME"].contains(&name)
}

/// Their values in this process.
pub fn current() -> BTreeMap<String, String> {
    from_the_shell().filter_map(|name| Some((name.to_string(), variable(name)?))).collect()
}
