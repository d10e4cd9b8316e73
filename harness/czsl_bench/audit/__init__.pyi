from .findings import Finding as Finding
from .report import DatasetReport as DatasetReport
from .scans import scan_images as scan_images
from .validation import validate_dataset as validate_dataset
