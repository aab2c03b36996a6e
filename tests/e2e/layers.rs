//! The layers of `src`, which the compiler cannot keep apart within one crate.

use std::path::Path;

use crate::rig::Rig;

/// Each may use only those before it.
const LAYERS: [&str; 5] = ["sys", "adapters", "engine", "agents", "cli"];

#[test]
fn no_layer_uses_a_later_one() {
    let (rig, source) = (Rig::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    for (index, layer) in LAYERS.iter().enumerate().skip(1) {
        let mut grep = rig.command("grep", &source);
        grep.args(["-rnE", &format!(r"crate::(\{{.*)?\b{layer}\b")]).args(&LAYERS[..index]);
        // grep exits with 1 when it has read everything and found nothing.
        rig.run(&mut grep).exits(1);
    }
}
