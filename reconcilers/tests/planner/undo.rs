//! What an undo says that the manifest will do next.

use reconcilers::facts::ApplyId;
use reconcilers::planners::undo::{self, Undo};

use crate::model::{Model, desire};

#[test]
fn a_policy_is_said_to_come_back_only_if_it_does() {
    let manifest = |idle| {
        desire(&format!(
            "version = 1\n[archive]\nidle = '{idle}'\n[anti_hall]\nsettings = 'manage'"
        ))
        .unwrap()
    };
    let (first, second) = (manifest("1h"), manifest("2h"));
    let mut model = Model::default().with_primary();
    let mut inverses = Vec::new();
    for desired in [&first, &second] {
        let action = model.plan(desired).actions.remove(0);
        model.obey(&action);
        inverses = vec![(action.address, action.change.inverse().remove(0))];
    }
    let undo = Undo { apply: ApplyId(2), inverses, has_manifest: true };
    for (desired, notes) in [(&second, 1), (&first, 0)] {
        let plan = model.settle(|facts| undo::plan(desired, facts, &undo, None));
        assert_eq!((plan.actions.len(), plan.notes.len()), (1, notes));
    }
}
