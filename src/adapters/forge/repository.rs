//! Which repository on the forge a remote stands for. Left to itself, `gh` would prefer a remote
//! named `upstream` to the one that hiveform pushes to.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::names::RemoteName;

use crate::adapters::commands::anonymous_process;
use crate::adapters::git::remote;
use crate::sys::env::variable;

/// A repository on the forge.
#[derive(Debug, Clone, PartialEq)]
pub struct Repository {
    /// None stands for `gh`'s default host.
    pub host: Option<String>,
    pub owner: String,
    pub name: String,
}

impl Repository {
    /// If no address of the remote names one, as a local path does not, it is that of `GH_REPO`. None
    /// leaves it to `gh`.
    pub fn of_remote(primary: &Path, remote: &RemoteName) -> Result<Option<Self>> {
        let urls = remote::push_urls(primary, remote)?;
        let named = urls.iter().filter_map(|url| Self::at(url, |alias| ssh_host(primary, alias)));
        let (hosted, unhosted): (Vec<_>, Vec<_>) = named.partition(|it| it.host.is_some());
        let stated = variable("GH_REPO").and_then(|it| Self::stated(&it));
        Ok(hosted.into_iter().chain(stated).chain(unhosted).next())
    }

    /// The repository of the pull request at `url`, and its number there.
    pub fn of_pull_request(url: &str) -> Result<(Self, u64)> {
        let parts = || {
            let (repository, number) = url.rsplit_once("/pull/")?;
            let (_, host, path) = split(repository).filter(|_| url.starts_with("http"))?;
            Some((Self::in_path(Some(host.to_lowercase()), path)?, number.parse().ok()?))
        };
        parts().with_context(|| format!("{url:?} is not the address of a pull request"))
    }

    /// GitHub ignores the case of names.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.owner.eq_ignore_ascii_case(&other.owner) && self.name.eq_ignore_ascii_case(&other.name)
    }

    /// `gh` takes `OWNER/NAME`, `HOST/OWNER/NAME` or a URL.
    fn stated(text: &str) -> Option<Self> {
        let with_host =
            || text.split_once('/').and_then(|(host, path)| Self::in_path(Some(host.into()), path));
        Self::at(text, |_| None).or_else(|| Self::in_path(None, text)).or_else(with_host)
    }

    fn at(url: &str, ssh_host: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let (scheme, written, path) = split(url)?;
        let host = match scheme {
            "http" | "https" | "git" => Some(written.to_owned()),
            "ssh" | "git+ssh" | "ssh+git" => {
                let is_public = written.eq_ignore_ascii_case("github.com");
                let resolved = if is_public { None } else { ssh_host(written) };
                [resolved, Some(written.to_owned())].into_iter().flatten().find(|it| is_domain(it))
            }
            _ => return None,
        };
        // `ssh.github.com` serves ssh on the port of https.
        let usual = |host: String| match host.to_lowercase().as_str() {
            "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
            host => host.to_owned(),
        };
        Self::in_path(host.map(usual), path)
    }

    fn in_path(host: Option<String>, path: &str) -> Option<Self> {
        let path = path.trim_matches('/');
        let (owner, name) = path.strip_suffix(".git").unwrap_or(path).split_once('/')?;
        let is_name = |it: &str| {
            !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        (is_name(owner) && is_name(name)).then(|| Self {
            host,
            owner: owner.into(),
            name: name.into(),
        })
    }
}

/// As `gh --repo` takes it.
impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(host) = &self.host {
            write!(f, "{host}/")?;
        }
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// The scheme, the host and the path of one of git's URLs. `user@host:path` is ssh.
fn split(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, authority, path) = match url.split_once("://") {
        Some((scheme, rest)) => rest.split_once('/').map(|(at, path)| (scheme, at, path))?,
        None => url.split_once(':').map(|(at, path)| ("ssh", at, path))?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let is_host = !host.is_empty() && !host.starts_with('-') && !authority.contains('/');
    is_host.then_some((scheme, host, path))
}

/// An alias such as `work` or `github.com-work` is none.
fn is_domain(host: &str) -> bool {
    host.rsplit_once('.').is_some_and(|(_, last)| last.chars().all(|c| c.is_ascii_alphanumeric()))
}

/// The host that ssh's configuration gives for a name. `ssh -G` connects to nothing.
fn ssh_host(primary: &Path, alias: &str) -> Option<String> {
    let settings = anonymous_process("ssh", primary).args(["-G", alias]).text().ok()?;
    settings.lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_read_in_each_of_gits_forms() {
        let ssh_host = |alias: &str| match alias {
            "work" | "github.com-work" => Some("ssh.github.com".to_owned()),
            "github.com" => Some("proxy.example.com".to_owned()),
            other => Some(other.to_owned()),
        };
        for (url, named) in [
            ("https://github.com/acme/shop.git", Some("github.com/acme/shop")),
            ("https://x:secret@www.GitHub.com/acme/shop/", Some("github.com/acme/shop")),
            ("https://git.example.com:8443/acme/shop.js", Some("git.example.com/acme/shop.js")),
            ("git@github.com:acme/shop.git", Some("github.com/acme/shop")),
            ("ssh://git@ssh.github.com:443/acme/shop.git", Some("github.com/acme/shop")),
            ("work:acme/shop", Some("github.com/acme/shop")),
            ("git@github.com-work:acme/shop.git", Some("github.com/acme/shop")),
            ("git@github.com-home:acme/shop.git", Some("acme/shop")),
            ("gh:acme/shop", Some("acme/shop")),
            ("https://gitlab.example.com/group/acme/shop.git", None),
            ("file:///acme/shop.git", None),
            ("/srv/acme/shop.git", None),
            ("../a:acme/shop", None),
            ("-oProxyCommand=x:acme/shop", None),
        ] {
            let found = Repository::at(url, ssh_host).map(|it| it.to_string());
            assert_eq!(found.as_deref(), named, "{url}");
        }
    }
}
