//! Who is on the roster: registry rows, descriptors, archive markers, titles and gates.

pub mod advice;
pub mod descriptor;
pub mod gates;
pub mod health;
pub mod lifecycle;
pub mod members;
pub mod readiness;
pub mod rows;
pub mod titles;
