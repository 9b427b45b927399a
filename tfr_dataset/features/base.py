"""The base class of feature types, whose defaults treat the stored values as plain tensors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from tfr_dataset.features.array_ops import ArrayOps, Tensor
from tfr_dataset.features.field import Field
from tfr_dataset.features.geometry import GeometricTransform, PixelSize
from tfr_dataset.features.serving import ServingInput
from tfr_dataset.features.tfds_connector import TfdsConnector, describe_tensor
from tfr_dataset.format.feature import Feature, Meaning
from tfr_dataset.format.parse_spec import DTYPE_NAMES
from tfr_dataset.format.settings import SpecialIds

# The Object Detection API's convention: a list under this prefix has one entry for each object.
OBJECT_KEY_PREFIX = "image/object/"

# Returns the requested field name, changed if necessary so that it is unique in the batch.
NameAllocator = Callable[[str], str]


class SchemaView(Protocol):
    """The part of `Schema` that feature types read. `Schema` itself depends on this package."""

    @property
    def vocabularies(self) -> Mapping[str, Sequence[str]]: ...

    def __getitem__(self, key: str) -> Feature: ...

    def __contains__(self, key: str) -> bool: ...

    def get_special_ids(self, vocabulary_name: str | None) -> SpecialIds: ...


class FeatureType:
    """Everything that the readers and schema exports do differently for one `Feature.meaning`.

    A subclass sets `meaning` and overrides only what differs from the defaults. It is stateless,
    and imports NumPy, TensorFlow and codecs inside its methods, so that opening a dataset is fast.

    Attributes:
        meaning: The value of `Feature.meaning` that selects this type.
        is_media: Whether the value is the record's content, such as an image, which the other
            features annotate.
        raster_axes: The height and width axes of a decoded value that is a grid of pixels.
            `image_size` resizes such values, and all in a batch must have the same size.
        has_geometry: Whether `apply_geometry` must be called when the record is resized.
        locates_objects: Whether `find_visible_objects` decides which objects remain after a crop.
        fits_int32: Whether `static_shapes` narrows the values from int64 to int32.
        unlabeled_id: The value which means that a record, step or pixel has no label, if any.
        allows_multi_hot: Whether `multi_hot` converts the ids to a vector of 0 and 1.
        has_open_vocabulary: Whether a value without a vocabulary entry maps to the unknown id.
        decodes_in_place: Whether NumPy decodes a file from a writable memoryview, not from bytes.
    """

    meaning: ClassVar[Meaning]
    is_media: ClassVar[bool] = False
    raster_axes: ClassVar[tuple[int, int] | None] = None
    has_geometry: ClassVar[bool] = False
    locates_objects: ClassVar[bool] = False
    fits_int32: ClassVar[bool] = False
    unlabeled_id: ClassVar[int | None] = None
    allows_multi_hot: ClassVar[bool] = False
    has_open_vocabulary: ClassVar[bool] = False
    decodes_in_place: ClassVar[bool] = False

    def get_signature(self, feature: Feature) -> dict[str, Any]:
        """Returns the properties of `feature` that a trained model depends on, as JSON values.

        They are hashed into the schema fingerprint, so those of a released type must not change.
        The default includes an image's channel count but not its size, which the loader can change.
        """
        signature = {
            "dtype": feature.dtype,
            "meaning": feature.meaning,
            "shape": list(feature.shape),
            "feature_list": feature.feature_list,
            "vocabulary": feature.vocabulary,
            "image": feature.image_shape and list(feature.image_shape[-1:]),
        }
        if feature.image_dtype:
            signature["image_dtype"] = feature.image_dtype
        return signature

    def get_raw_dtype(self, feature: Feature) -> str | None:
        """Returns the NumPy dtype name if each bytes value of `feature` is a little-endian array.

        The parsers reinterpret such values for an entire batch at once. None leaves them as stored.
        """
        return None

    def create_field(
        self, feature: Feature, schema: SchemaView, allocate_name: NameAllocator
    ) -> Field | None:
        """Creates the loader field of one feature of this type.

        The loader adds the presence flags, and the length of a stored list.

        Args:
            feature: The feature.
            schema: The schema that contains it.
            allocate_name: Reserves a name for an additional array, such as a decoded length.

        Returns:
            The field, or None if the feature is only read as part of another field.
        """
        dtype = self.get_raw_dtype(feature) or feature.dtype
        pad_id = schema.get_special_ids(feature.vocabulary).pad
        return Field(
            name=feature.name,
            meaning=self.meaning,
            feature=feature,
            stored_features=(feature,),
            dtype=dtype,
            shape=feature.shape,
            fill_value=b"" if dtype == "bytes" else pad_id or 0,
            is_per_object=bool(feature.shape) and feature.key.startswith(OBJECT_KEY_PREFIX),
        )

    def create_composite_fields(
        self, schema: SchemaView, allocate_name: NameAllocator
    ) -> Iterable[Field]:
        """Creates the fields that combine several features. It is called once for every schema.

        Args:
            schema: The schema, which may lack the features.
            allocate_name: Reserves the name of a new field.

        Returns:
            The fields, which precede those of single features in a batch.
        """
        return ()

    def revise_field(self, field: Field, schema: SchemaView) -> Field:
        """Redirects the field of another feature to a companion feature of this type.

        Args:
            field: The result of any type's `create_field`.
            schema: The schema that contains the field's feature.

        Returns:
            The field to use, which is `field` itself if it has no such companion.
        """
        return field

    def decode_value(
        self, ops: ArrayOps, field: Field, value: Tensor, media_size: PixelSize | None
    ) -> Tensor:
        """Decodes one record's value. It is called only if `field.decoded_shape` is set.

        Args:
            ops: The backend's array operations.
            field: The field that the value belongs to.
            value: The parsed value, with shape `field.shape` and without padding.
            media_size: The size of the record's first media raster, if it is already decoded.

        Returns:
            The value with shape `field.decoded_shape`.
        """
        return value

    def apply_geometry(self, value: Tensor, transform: GeometricTransform) -> Tensor:
        """Applies the record's resizing to one decoded value, if `has_geometry` is set.

        Args:
            value: One record's value.
            transform: The transform for the value's own size if `raster_axes` is set, and
                otherwise the one that the record's first media raster goes through.

        Returns:
            The transformed value.
        """
        return value

    def finish_crop(self, ops: ArrayOps, field: Field, record: dict[str, Tensor]) -> None:
        """Updates a cropped record in place, after `apply_geometry` of a type without a raster.

        Args:
            ops: The backend's array operations.
            field: The field of this type. It and its `companion_name` may be changed.
            record: One record's values, by field name.
        """

    def finish_flip(
        self, ops: ArrayOps, field: Field, record: dict[str, Tensor], settings: Mapping[str, Any]
    ) -> dict[str, Tensor]:
        """Completes the horizontal flip of a type without a raster, after `apply_geometry`.

        Args:
            ops: The backend's array operations.
            field: The field of this type.
            record: One flipped record's values, by field name.
            settings: The settings of the schema.

        Returns:
            The values to replace, of `field` and its `companion_name`.
        """
        return {}

    def find_visible_objects(self, value: Tensor) -> Tensor:
        """Finds the objects that remain after a crop. Required if `locates_objects` is set.

        Args:
            value: One record's result of `apply_geometry`.

        Returns:
            A boolean vector with one entry for each object.
        """
        raise NotImplementedError(f"{type(self).__name__} does not locate objects.")

    def create_serving_input(self, ops: ArrayOps, feature: Feature) -> ServingInput | None:
        """Describes the raw input from which a served model computes a feature.

        A feature that holds vocabulary ids takes text instead, whatever its type.

        Args:
            ops: TensorFlow's array operations.
            feature: The feature.

        Returns:
            The input, or None if the feature can only be sent inside a serialized record.
        """
        if feature.feature_list or None in feature.shape:
            return None
        dtype = DTYPE_NAMES[feature.dtype].tensorflow
        return ServingInput(feature.name, dtype, feature.shape, lambda values: values)

    def get_tfmd_fields(self, feature: Feature) -> dict[str, Any]:
        """Returns the extra fields of the tensorflow_metadata `Feature` message for `feature`."""
        return {}

    def get_tfds_connector(self, feature: Feature, schema: SchemaView) -> TfdsConnector:
        """Describes a feature that every record has, for TensorFlow Datasets.

        Args:
            feature: The feature.
            schema: The schema that contains it.

        Returns:
            The feature's JSON object in features.json.
        """
        return describe_tensor(feature.shape, DTYPE_NAMES[feature.dtype].tensorflow)

    def get_snippet_expression(self, field: Field, parsed_expression: str) -> str:
        """Generates the TensorFlow code that decodes a field in the output of `tfr snippet`.

        Args:
            field: The field.
            parsed_expression: Code for a dense batch of the field's stored values.

        Returns:
            Code for a batch of decoded values.
        """
        return parsed_expression

    def get_snippet_functions(self, field: Field) -> dict[str, str]:
        """Returns the code of each function that the snippet calls for `field`, by name."""
        return {}
