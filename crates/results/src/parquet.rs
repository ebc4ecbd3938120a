//! Tables as Parquet files, with a row group for each record batch.
//!
//! The columns are written one by one, because the library's own Arrow writer takes three times
//! as long to compile. A file can be read only with its footer, so there is one at all times, and a
//! killed run leaves the row groups that it had stored.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataWriter};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};

use crate::arrow::BatchSink;
use crate::table::Kind;

/// A column gives up its dictionary at this size, which is soon for ids and times.
const DICTIONARY_BYTES: usize = 64 << 10;

/// A footer grows with the row groups. Beyond this size it is written again only for new groups of
/// several times its size, so that the writing does not grow as the square of the table.
const SMALL_FOOTER: usize = 64 << 10;

pub(crate) struct ParquetSink<F = File> {
    file: F,
    /// It encodes into memory, so that a full disk never finds it half-way through a row group.
    encoder: SerializedFileWriter<Vec<u8>>,
    /// Where the header ends, and each row group.
    ends: Vec<u64>,
    /// How many of the row groups are on the disk.
    stored: usize,
    /// The footer that lists those.
    footer: Vec<u8>,
    is_whole: bool,
}

/// A file that can be cut short.
pub(crate) trait Truncate: Write + Seek + Send {
    fn truncate(&mut self, length: u64) -> io::Result<()>;
}

impl Truncate for File {
    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }
}

impl<F: Truncate> ParquetSink<F> {
    pub fn new(file: F, columns: &[(&str, Kind)]) -> io::Result<ParquetSink<F>> {
        let fields = columns.iter().map(|&(name, kind)| field(name, kind).map(Arc::new));
        let schema =
            Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?);
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let mut encoder = SerializedFileWriter::new(
            Vec::new(),
            schema.build()?.into(),
            properties.build().into(),
        )?;
        encoder.flush()?;
        let ends = vec![encoder.bytes_written() as u64];
        let mut sink =
            ParquetSink { file, encoder, ends, stored: 0, footer: vec![], is_whole: true };
        sink.store()?;
        Ok(sink)
    }

    fn write_at(file: &mut F, offset: u64, bytes: &[u8]) -> io::Result<()> {
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes))
    }

    /// Moves what has been encoded to the file. The old footer is first copied beyond it, so that
    /// the file stays whole for as long as that takes.
    fn store(&mut self) -> io::Result<()> {
        let groups = self.ends.len() - 1;
        let (encoded, end) = (self.encoder.inner(), self.ends[groups]);
        Self::write_at(&mut self.file, end, &self.footer)?;
        Self::write_at(&mut self.file, end - encoded.len() as u64, encoded)?;
        self.encoder.inner_mut().clear();
        self.stored = groups;
        self.end_after(groups)
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<(), ParquetError> {
        let mut group = self.encoder.next_row_group()?;
        for array in batch.columns() {
            let mut column = group.next_column()?.expect("the batch has the file's schema");
            write_column(column.untyped(), array)?;
            column.close()?;
        }
        group.close()?;
        self.encoder.flush()?;
        self.ends.push(self.encoder.bytes_written() as u64);
        Ok(())
    }

    /// Ends the file after its first `groups` row groups.
    fn end_after(&mut self, groups: usize) -> io::Result<()> {
        let kept = self.encoder.flushed_row_groups()[..groups].to_vec();
        let rows = kept.iter().map(|group| group.num_rows()).sum();
        let schema = SchemaDescriptor::new(self.encoder.schema_descr().root_schema_ptr());
        let author = Some(self.encoder.properties().created_by().to_owned());
        let about = FileMetaData::new(1, rows, author, None, schema.into(), None);
        self.footer.clear();
        ParquetMetaDataWriter::new(&mut self.footer, &ParquetMetaData::new(about, kept))
            .finish()?;
        Self::write_at(&mut self.file, self.ends[groups], &self.footer)?;
        self.file.truncate(self.ends[groups] + self.footer.len() as u64)
    }
}

impl<F: Truncate> BatchSink for ParquetSink<F> {
    fn batch(&mut self, batch: RecordBatch) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_whole, false) {
            return Err(io::Error::other("an earlier part of the table could not be written"));
        }
        self.encode(&batch)?;
        if self.footer.len() <= SMALL_FOOTER.max(self.encoder.inner().len() / 4) {
            self.store()?;
        }
        self.is_whole = true;
        Ok(())
    }

    /// A file without a footer cannot be read, so on a full disk row groups give way to it.
    fn finish(mut self) -> io::Result<()> {
        let ended = if self.is_whole { self.store() } else { self.end_after(self.stored) };
        ended
            .inspect_err(|_| _ = (0..=self.stored).rev().any(|fewer| self.end_after(fewer).is_ok()))
    }
}

fn field(name: &str, kind: Kind) -> Result<Type, ParquetError> {
    let (physical, logical) = match kind {
        Kind::Count => (Physical::INT64, None),
        Kind::Seconds | Kind::Number => (Physical::DOUBLE, None),
        Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Kind::Date { zoned } => {
            (Physical::INT64, Some(LogicalType::timestamp(zoned, TimeUnit::MICROS)))
        }
    };
    let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
    field.with_repetition(Repetition::OPTIONAL).build()
}

fn write_column(column: &mut ColumnWriter<'_>, array: &dyn Array) -> Result<usize, ParquetError> {
    let present: Vec<i16> = match array.nulls() {
        Some(nulls) => nulls.iter().map(i16::from).collect(),
        None => vec![1; array.len()],
    };
    match column {
        ColumnWriter::Int64ColumnWriter(column) => {
            let values: Vec<_> = match array.as_primitive_opt::<Int64Type>() {
                Some(counts) => counts.iter().flatten().collect(),
                None => array.as_primitive::<TimestampMicrosecondType>().iter().flatten().collect(),
            };
            column.write_batch(&values, Some(&present), None)
        }
        ColumnWriter::DoubleColumnWriter(column) => {
            let values: Vec<_> = array.as_primitive::<Float64Type>().iter().flatten().collect();
            column.write_batch(&values, Some(&present), None)
        }
        ColumnWriter::ByteArrayColumnWriter(column) => {
            let texts = array.as_string::<i32>();
            let all = ByteArray::from(texts.value_data().to_vec());
            let spans = texts.value_offsets().windows(2).zip(&present).filter(|(_, is)| **is == 1);
            let values =
                spans.map(|(ends, _)| all.slice(ends[0] as usize, (ends[1] - ends[0]) as usize));
            column.write_batch(&values.collect::<Vec<_>>(), Some(&present), None)
        }
        _ => unreachable!("`field` makes no other type"),
    }
}

#[cfg(test)]
mod tests;
