use gridloom_core::Time;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use super::*;
use crate::arrow::BatchWriter;
use crate::table::{Cell, Date, TableWriter};

/// A file on a disk with room for so many bytes.
struct OnSmallDisk(File, u64);

impl Write for OnSmallDisk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.1.saturating_sub(self.0.stream_position()?).min(bytes.len() as u64) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            room => self.0.write(&bytes[..room as usize]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for OnSmallDisk {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

impl Truncate for OnSmallDisk {
    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.0.truncate(length)
    }
}

fn read(file: File) -> Vec<Vec<Field>> {
    let reader = SerializedFileReader::new(file).unwrap();
    let rows = reader.get_row_iter(None).unwrap().map(|row| row.unwrap().into_columns());
    rows.map(|row| row.into_iter().map(|(_, field)| field).collect()).collect()
}

#[test]
fn every_kind_of_cell_reads_back() {
    let file = tempfile::tempfile().unwrap();
    let kinds = [Kind::Count, Kind::Seconds, Kind::Number, Kind::Text, Kind::Date { zoned: true }];
    let columns: Vec<_> = ["a", "b", "v_pu:671.1", "d", "e"].into_iter().zip(kinds).collect();
    let sink = ParquetSink::new(file.try_clone().unwrap(), &columns).unwrap();
    let mut table = Box::new(BatchWriter::new(&columns, sink));
    let date =
        Cell::Date(Date { at: "1970-01-01T00:00:02.000003Z".parse().unwrap(), offset: None });
    let seconds = Cell::Seconds(Time::from_millis(1500));
    table.row(&[Cell::Empty; 5]).unwrap();
    table.row(&[Cell::Count(7), seconds, Cell::Solved(-0.1), Cell::Text("=Süd"), date]).unwrap();
    table.finish().unwrap();
    let full = vec![
        Field::Long(7),
        Field::Double(1.5),
        Field::Double(-0.1),
        Field::Str("=Süd".into()),
        Field::TimestampMicros(2_000_003),
    ];
    assert_eq!(read(file), [vec![Field::Null; 5], full]);
}

#[test]
fn a_full_disk_leaves_a_readable_file_of_the_first_rows() {
    let columns = [("id", Kind::Count)];
    let write = |room: u64| {
        let file = tempfile::tempfile().unwrap();
        let mut sink =
            ParquetSink::new(OnSmallDisk(file.try_clone().unwrap(), room), &columns).unwrap();
        let stored = (0..5).try_for_each(|group| {
            let ids = arrow_array::Int64Array::from_iter_values(100 * group..100 * (group + 1));
            sink.batch(
                RecordBatch::try_new(crate::arrow::schema(&columns), vec![Arc::new(ids)]).unwrap(),
            )
        });
        (sink.finish().and(stored), file)
    };
    let (stored, file) = write(u64::MAX);
    let size = file.metadata().unwrap().len();
    assert!(stored.is_ok() && read(file).len() == 500);
    // Only the footer fails to fit, or a row group does.
    for (room, rows) in [(size - 1, 400), (size / 2, 200)] {
        let (stored, file) = write(room);
        assert_eq!(stored.unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(read(file), (0..rows).map(|id| vec![Field::Long(id)]).collect::<Vec<_>>());
    }
}

#[test]
fn a_table_that_is_never_ended_has_its_first_rows() {
    let (columns, file) = ([("id", Kind::Count)], tempfile::NamedTempFile::new().unwrap());
    let mut table =
        BatchWriter::new(&columns, ParquetSink::new(file.reopen().unwrap(), &columns).unwrap());
    assert!(read(file.reopen().unwrap()).is_empty());
    (0..100_000).for_each(|id| table.row(&[Cell::Count(id)]).unwrap());
    let rows = read(file.reopen().unwrap());
    assert!(rows.len() > 100_000 / 3);
    assert!(rows.iter().zip(0..).all(|(row, id)| *row == [Field::Long(id)]));
}
