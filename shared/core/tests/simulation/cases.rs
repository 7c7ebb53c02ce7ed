//! What the seeds must reach, or the checks on it would pass for nothing.

use crate::cloud::Cloud;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Applied,
    AppliedAsReviewed,
    WaitedWithNoPreview,
    WaitedWithAnotherPreview,
    StartAwaitedMerge,
    PushedAfterShown,
    ClosedWhilePlanning,
    MergedBeforeShown,
    ShownAfterMerge,
    RecordedAfterMerge,
    PreviewsFilledTheirShare,
}

pub const CASES: [Case; 11] = [
    Case::Applied,
    Case::AppliedAsReviewed,
    Case::WaitedWithNoPreview,
    Case::WaitedWithAnotherPreview,
    Case::StartAwaitedMerge,
    Case::PushedAfterShown,
    Case::ClosedWhilePlanning,
    Case::MergedBeforeShown,
    Case::ShownAfterMerge,
    Case::RecordedAfterMerge,
    Case::PreviewsFilledTheirShare,
];

/// How often each was reached, in the order of [`CASES`].
pub type Reached = [usize; CASES.len()];

impl Cloud {
    pub fn reach(&mut self, case: Case, is_reached: bool) {
        self.reached[case as usize] += usize::from(is_reached);
    }
}
