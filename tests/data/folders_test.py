import numpy as np
from PIL import Image

from tests.data.files import FilesTestCase, load


class FoldersTest(FilesTestCase):
    def picture(self, name, colour, mode="L", size=(3, 2)):
        Image.new(mode, size, colour).save(self.write(name, b""))

    def assertColours(self, part, colours, labels):
        self.assertPart(part, [np.full((2, 3, np.size(one)), one) for one in colours], labels)

    def test_folder_names_are_the_labels(self):
        self.picture("cat/a.png", 10)
        self.picture("train/a.png", (20, 20, 20), "RGB")
        self.write("cat/._a.png", "litter")
        self.assertColours(load(self.folder).train, [10, 20], ["cat", "train"])

    def test_train_and_test_folders_with_numbers_for_names(self):
        self.picture("train/10/a.png", 1)
        self.picture("train/2/a.png", 2)
        self.picture("test/2/a.png", (255, 0, 0), "RGB")
        source = load(self.folder)
        self.assertColours(source.train, [1, 2], [10, 2])
        self.assertColours(source.test, [76], [2])
        self.assertEqual(source.train.ids.tolist(), ["train/10/a.png", "train/2/a.png"])

    def test_names_that_look_the_same_are_one_class(self):
        for name in ("a é", "a\xa0é", "a e\u0301"):
            self.picture(f"{name}/a.png", 1)
        self.assertEqual(load(self.folder).train.labels.tolist(), ["a é"] * 3)

    def test_one_colour_picture_makes_all_rgb(self):
        self.picture("a/1.png", 9)
        self.picture("a/2.png", (1, 2, 3), "RGB")
        self.picture("a/3.png", (0, 0, 0, 0), "RGBA")
        self.assertColours(load(self.folder).train, [[9] * 3, [1, 2, 3], [255] * 3], ["a"] * 3)

    def test_mixed_sizes_need_image_size(self):
        self.picture("a/1.png", 5, size=(8, 8))
        self.picture("b/2.png", 6, size=(9, 7))
        self.assertRefused("2.png is 7x9.*`image_size`", self.folder)
        self.assertColours(load(self.folder, image_size=(2, 3)).train, [5, 6], ["a", "b"])

    def test_image_size_is_refused_where_it_would_do_nothing(self):
        self.assertRefused("`image_size` resizes only", "sample", image_size=(8, 8))

    def test_faults_are_named(self):
        self.assertRefused("no IDX files and no pictures", self.folder)
        self.picture("loose.png", 0)
        self.assertRefused("one folder for each class", self.folder)
        self.write("a/broken.png", "text")
        self.assertRefused("broken.png", self.folder)
