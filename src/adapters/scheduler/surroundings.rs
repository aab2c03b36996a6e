//! What a unit takes from the shell that plans it.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reconcilers::facts::Surroundings;

use crate::adapters::commands::AUTOMATION;
use crate::adapters::site::Site;
use crate::sys::programs::{own_path, own_program};

/// Where to find DevSwarm, if a person has had to say.
const CARRIED: [&str; 2] = ["ANTIHALL_DEVSWARM_HIVECONTROL", "ANTIHALL_DEVSWARM_APP_DB"];

pub fn observe(site: &Site, primary: &Path) -> Result<Surroundings> {
    let text = |path: &Path| {
        let plain: PathBuf = path.components().collect();
        plain.to_str().map(String::from).with_context(|| format!("{path:?} is not UTF-8"))
    };
    let carried = CARRIED.iter().filter_map(|name| Some(((*name).into(), env::var(name).ok()?)));
    let mut variables: BTreeMap<_, _> = carried.collect();
    variables.insert(AUTOMATION.into(), "1".into());
    variables.insert("XDG_STATE_HOME".into(), text(site.state.state_home())?);
    Ok(Surroundings {
        key: site.project.key.clone(),
        primary: text(primary)?,
        home: text(&site.home)?,
        logs: text(&site.state.units_folder())?,
        hiveform: text(&own_program(None)?)?,
        path: own_path(),
        variables,
    })
}
