//! gridloom's result tables, summaries and report.
//!
//! A [`RunRecorder`] turns what the coordinator tells it into rows and metrics. It hands them to
//! a [`Store`], such as a [`Folder`]. Beside them it gathers the thinned [`charts`] that a
//! [`report`] draws. A [`StoredRun`] is such a folder, read back.
//!
//! This crate is internal, and changes without notice. Programs use the `gridloom` crate.

pub mod arrow;
pub mod attached;
pub mod charts;
mod comparison;
mod csv;
mod dates;
mod delays;
mod folder;
pub mod message_trace;
pub mod metric_table;
mod parquet;
mod pcap;
mod recorder;
pub mod report;
mod spec;
mod stored;
pub mod summary;
pub mod table;
mod upgrade;

pub use comparison::{Comparison, Measuring};
pub use csv::write_row as csv_row;
pub use dates::Start;
pub use folder::{Folder, FolderError, digest};
pub use recorder::{GridColumns, RecorderOutput, Recording, RunRecorder, SiteRecord};
pub use spec::{Every, RecordSpec};
pub use stored::{Row, StoredError, StoredRun};
pub use summary::{Status, Summary};
pub use table::{Discard, Store};
