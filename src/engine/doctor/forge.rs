//! `gh`, its login, and the repository in which it will open pull requests.

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::desired::Desired;
use reconcilers::plan::code::Code;
use reconcilers::plan::finding::Kind;
use reconcilers::resources::workspace::upstreams;
use reconcilers::text::{clipped, quoted};

use super::Check;
use crate::adapters::forge::{self, Forge, OLDEST_GH};
use crate::sys::error::hint;

pub fn gh(desired: &Desired, facts: &Facts, check: &mut Check) -> Result<()> {
    let primary = &facts.repository.primary;
    let version = match forge::gh_version(primary) {
        Ok(version) => version,
        Err(error) => {
            let fix = hint(&error).unwrap_or("install `gh` again");
            check.note(Kind::Unhealthy, Code::NoProgram, format!("{error:#}"), fix);
            return Ok(());
        }
    };
    // A build from source calls itself `DEV`.
    let numbers = Vec::from_iter(version.split('.').map_while(|it| it.parse::<u32>().ok()));
    if !numbers.is_empty() && numbers[..] < OLDEST_GH[..] {
        let [major, minor] = OLDEST_GH;
        let message = format!("gh is at {version}, and hiveform needs gh {major}.{minor} or later");
        check.note(Kind::Unhealthy, "gh_too_old", message, "install a recent `gh`");
        return Ok(());
    }
    let mut remotes = upstreams(desired, facts).into_iter();
    let Some((remote, _)) = remotes.find(|(_, it)| !it.sources.is_empty()) else {
        let fix = "add a remote, or choose another `land`";
        check.note(Kind::Blocked, Code::NoRemote, "a pull request needs a remote", fix);
        return Ok(());
    };
    let forge = Forge::of(primary, &remote, None)?;
    let repository = forge.repository.as_ref();
    let name = repository.map(ToString::to_string);
    let name =
        name.unwrap_or_else(|| format!("the repository that it picks, since {remote} names none"));
    check.summary = format!("gh {version} opens pull requests in {name}");
    let host =
        repository.and_then(|it| it.host.as_ref()).map(|it| format!(" --hostname {}", quoted(it)));
    let log_in = format!("`gh auth login{}`", host.unwrap_or_default());
    match forge.is_read_only() {
        Ok(false) => {}
        Ok(true) => {
            let fix = format!("ask for write access, or run {log_in} with another account");
            check.note(
                Kind::Unhealthy,
                Code::ReadOnly,
                format!("gh's login cannot write to {name}"),
                fix,
            );
        }
        Err(error) => {
            let message = format!("gh cannot read {name}: {}", clipped(&format!("{error:#}"), 300));
            if forge::is_outage(&error) {
                check.note(Kind::Unknown, Code::NoAnswer, message, "try again once GitHub answers");
            } else {
                let fix = format!("run {log_in}, and check the address of the remote {remote}");
                check.note(Kind::Unhealthy, "gh_refused", message, fix);
            }
        }
    }
    Ok(())
}
