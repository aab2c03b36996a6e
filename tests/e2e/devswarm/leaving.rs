//! The steps of "Leaving again" in `docs/guides/from-anti-hall.md`.

use std::fs;

use walkdir::WalkDir;

use super::Swarm;
use crate::rig::{read, write};

#[test]
fn leaving_takes_all_of_hiveforms_away_and_nothing_of_anti_halls() {
    let swarm = Swarm::with_api("2.5.7");
    let settings = swarm.home.join(".anti-hall/settings.json");
    write(&settings, "{}");
    let timer = swarm.run_anti_halls_timer();
    swarm.create_in_app(&swarm.app, "old");
    let workspaces = "workspaces.api.protect = true\nworkspaces.old.state = 'absent'";
    swarm.manifest(&format!(
        "{workspaces}\nanti_hall.settings = 'manage'\nhooks.agents = ['claude', 'codex']\n\
         units.scheduler = 'launchd'\n[units.supervisor]"
    ));
    swarm.apply_destructive().exits(0);
    assert!(read(&settings).contains("dry-run"));
    let mesh = swarm.mesh();
    let id = swarm.id("api");
    mesh.send("someone", &id, "kept");
    assert_ne!(traces(&swarm), [""; 0]);

    swarm.manifest(workspaces);
    swarm.apply();

    write(&settings, "{}");

    swarm.hiveform(&["explain", "trash"]).exits(0).says("old");
    swarm.manifest(&format!("{workspaces}\nretention.trash_days = 0"));
    swarm.run_at_terminal(&mut swarm.save_plan(&["plan", "--target", "trash"])).exits(0);

    fs::remove_file(swarm.repo.join("hiveform.toml")).unwrap();
    fs::remove_dir_all(swarm.project_state()).unwrap();

    assert_eq!(traces(&swarm), [""; 0]);
    assert_eq!(read(&settings), "{}");
    assert!(timer.exists());
    assert_eq!((mesh.bodies(&id), mesh.registered()), (vec!["kept".to_owned()], vec![id]));
    assert_eq!(swarm.app.get("api", "isActive"), ["1"]);
    assert_eq!(swarm.git(&swarm.repo, &["for-each-ref", "refs/hiveform"]), "");
}

/// The files that would have a scheduler or an agent run hiveform.
fn traces(swarm: &Swarm) -> Vec<String> {
    let files = WalkDir::new(&swarm.root).into_iter().map(|entry| entry.unwrap().into_path());
    let places = ["/LaunchAgents/", "/launchd/loaded/", "/.claude/", "/.codex/"];
    let mut files: Vec<_> = files.map(|path| path.display().to_string()).collect();
    files.retain(|path| {
        let text = fs::read_to_string(path).unwrap_or_default();
        places.iter().any(|place| path.contains(place)) && (text + path).contains("hiveform")
    });
    files
}
