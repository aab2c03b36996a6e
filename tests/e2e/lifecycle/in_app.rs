//! The same tests with DevSwarm as the provider. Where the app behaves differently, as it does in
//! restoring, setup and focus, `devswarm` has tests of its own.

use std::cell::Cell;

thread_local!(pub static IN_APP: Cell<bool> = const { Cell::new(false) });

macro_rules! again {
    ($($module:ident { $($test:ident)* })*) => {$($(
        #[test]
        fn $test() {
            IN_APP.set(true);
            super::$module::$test();
        }
    )*)*};
}

again! {
    approval {
        only_the_named_addresses_are_deleted
        consent_does_not_cover_what_changed_since
    }
    delete {
        uncommitted_files_block_it_however_they_are_hidden
        work_that_only_its_git_folder_holds_blocks_it
        a_process_inside_blocks_it
        it_keeps_the_branch_follows_no_symlink_and_prunes_no_other_worktree
    }
    finish {
        a_finished_workspace_is_archived_and_keeps_its_files
        a_gate_holds_only_at_its_commit_unless_it_names_none
        unread_mail_either_way_holds_it_open_while_someone_can_read_it
        each_sign_of_life_restarts_the_idle_time
    }
    gates {
        only_its_own_run_sets_a_checked_gate
        a_failed_check_is_mailed_kept_and_not_run_again_until_head_moves
        a_check_that_changes_the_worktree_proves_nothing
        a_land_is_believed_only_when_git_proves_it
        a_land_that_merges_and_then_fails_has_landed
        a_land_that_rewrites_the_branch_leaves_its_gates_to_be_set_again
        a_land_may_remove_the_worktree
        a_deleted_branch_is_not_finished_while_any_work_is_unmerged
    }
    merge {
        merged_work_is_finished_and_the_plan_names_the_proof
        a_squash_stays_proven_after_main_edits_the_same_lines
        a_branch_with_no_work_has_not_started
        an_unpushed_or_reverted_merge_is_a_finding
        a_claim_is_no_proof
        a_proof_outlives_the_reflog_once_a_check_has_run
    }
    promises {
        promise_5_mail_that_comes_after_the_plan_stops_the_archive
        promise_5_half_an_archive_is_taken_back_when_mail_comes
        promise_5_emptying_that_is_killed_is_finished_and_never_half_restored
        promise_5_a_killed_check_runs_again_and_a_killed_land_does_not
    }
    states {
        lifting_protection_takes_an_apply_of_its_own
        a_worktree_is_not_retired_for_the_branch_that_it_visits
        undeclared_workspaces_finish_only_under_until_done
    }
    trash {
        disposable_files_are_freed_only_where_git_ignores_them
        old_trash_is_emptied_only_by_the_destructive_path
        a_trash_that_cannot_be_written_loses_nothing
    }
    undo {
        a_delete_comes_back_whole_even_without_its_branch_or_a_manifest
        it_overwrites_nothing_newer
        undoing_an_old_create_spares_a_later_workspace_on_its_branch
        it_says_what_cannot_be_undone
    }
}
