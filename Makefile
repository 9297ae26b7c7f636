# make demo   count a mosaic with nothing but Python (MOSAIC=file, or a simulated colony)
# make test   build the environment with real QGIS, and run every check
# make test-windows  run set-up and the engine with Windows's Python, under Wine
# make test-thorough  run the long tests that those two leave out
# make bench  time the product beside the paper's network
# make accuracy  score the shipped model on real data
# make zip    write dist/colonycount.zip for QGIS
# docs/development.md has the rest

# The newest Python for which all of the engine's packages are built.
NEWEST = $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(NEWEST) || echo python3)
ENV ?= $(CURDIR)/.env
COLONYCOUNT_DATA ?= $(CURDIR)/../shared/data
export COLONYCOUNT_DATA
# Where a machine sets this, each of the hundreds of commands in the tests would compile the engine again.
unexport PYTHONDONTWRITEBYTECODE

CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
RUN = "$(CONDA)" run $(if $(filter %/conda,$(CONDA)),--no-capture-output) -p "$(ENV)"
VENV_BIN = .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-windows test-thorough test-lowest test-latest lint bench accuracy teaching ablation zip upload-zip model left-out-model animals-model seals-model fish-model screenshots environment

demo: .venv/ready
	$(VENV_BIN)/colonycount demo $(if $(MOSAIC),"$(MOSAIC)") $(if $(PIXEL_SIZE),--pixel-size "$(PIXEL_SIZE)") --out demo

.venv/ready: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(VENV_BIN)/python -m pip install --quiet --editable .
	touch $@

environment:
	@test -n "$(CONDA)" || { echo "This needs micromamba, mamba or conda to install QGIS, and found none. See https://mamba.readthedocs.io"; exit 1; }
	@cat environment.yml requirements*.txt | cmp -s - "$(ENV)/ready" || { \
		rm -rf "$(ENV)" && "$(CONDA)" env create --yes --quiet -p "$(ENV)" -f environment.yml && \
		$(RUN) python -m pip install --quiet -r requirements-dev.txt --editable . && \
		cat environment.yml requirements*.txt > "$(ENV)/ready"; }

lint: environment
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	mkdir -p .typing && ln -sfn .. .typing/colonycount
	$(RUN) mypy

# Two files at a time, on one thread each: torch's threads crawl when they share a core. With these thresholds, glibc
# keeps the memory of large arrays, where it would ask the kernel for it again and again.
PYTEST = $(RUN) env QT_QPA_PLATFORM=offscreen OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=33554432 \
	MALLOC_TRIM_THRESHOLD_=500000000 python -m pytest -n 2 --dist loadfile

test: lint
	$(PYTEST) -m "not gpu and not thorough" $(TESTS)

test-windows: environment
	@command -v wine >/dev/null && command -v ld >/dev/null || { echo "This needs Wine and binutils."; exit 1; }
	$(PYTEST) -m "not thorough" tests/windows $(TESTS)

test-thorough: environment
	$(PYTEST) -m thorough -k "not kill" $(TESTS)
	COLONYCOUNT_KILLS=200 $(PYTEST) -k kill $(TESTS)
	$(PYTEST) -m thorough tests/windows $(TESTS)

# The engine's tests in the folder $(1), on Python $(2), with the requirements as the sed script $(3) leaves them.
# The programs with which they make and check files come from the usual environment.
define test-engine
	rm -rf "$(1)"
	"$(CONDA)" create --yes --quiet -p "$(1)" --override-channels -c conda-forge python=$(2) pip
	sed -E '$(3)' $(filter-out requirements-dev.txt,$(wildcard requirements*.txt)) > "$(1)/wanted.txt"
	"$(1)/bin/python" -m pip install --quiet --only-binary=:all: -r "$(1)/wanted.txt" pytest hypothesis psutil python-dwca-reader emlvp
	"$(1)/bin/python" -m pip install --quiet --no-deps --editable .
	mkdir "$(1)/borrowed"
	for program in gdalbuildvrt ogr2ogr ogrinfo python; do \
		printf '#!/bin/sh\nexec %s %s "$$@"\n' '$(RUN)' "$(ENV)/bin/$$program" > "$(1)/borrowed/$$program"; done
	chmod +x "$(1)"/borrowed/*
	PATH="$(1)/borrowed:$$PATH" OMP_NUM_THREADS=1 "$(1)/bin/python" -m pytest \
		tests/core tests/cli tests/training tests/video $(TESTS)
endef

test-lowest: environment
	$(call test-engine,$(CURDIR)/.env-lowest,3.10,s/>=([0-9.]+).*/==\1/)

test-latest: environment
	$(call test-engine,$(CURDIR)/.env-latest,$(NEWEST),)

bench: environment
	$(RUN) python benchmarks/speed.py $(BENCH)
	$(RUN) python benchmarks/features.py
	$(RUN) python benchmarks/sharing.py
	$(RUN) python benchmarks/marking.py
	$(RUN) python benchmarks/flights.py speed

SPECIES = harbor-seals elephant-seals birds elephants thermal-sheep

accuracy: environment $(SPECIES:%=runs/without-%.ccmodel)
	$(RUN) python benchmarks/accuracy.py $(ACCURACY)
	$(RUN) python benchmarks/seals_and_fish.py
	$(RUN) python benchmarks/tones.py
	$(RUN) python benchmarks/species.py
	$(RUN) python benchmarks/check.py
	$(RUN) python benchmarks/flights.py totals limits sheep transects

teaching: environment
	$(RUN) python benchmarks/teaching.py $(TEACHING)

ablation: environment
	$(RUN) python benchmarks/ablation.py $(ABLATION)

zip:
	$(PYTHON) tools/make_zip.py dist/colonycount.zip

upload-zip:
	$(PYTHON) tools/make_zip.py dist/upload/colonycount.zip --email "$(CONTACT)" --repository "$(REPOSITORY)" \
		--tracker "$(TRACKER)" --homepage "$(or $(HOMEPAGE),$(REPOSITORY))"

screenshots: environment
	$(RUN) python tools/screenshots.py docs/images

PENGUINS = $(COLONYCOUNT_DATA)/penguins
CREDIT = Imagery by the British Antarctic Survey. Labels: Qian, Humphries, Trathan, Lowther and Donovan (2023), \
doi:10.5061/dryad.8931zcrv8, CC0. Sea ice: marrs-lab/NPS_GlacierBay_Seal_Detections, CC BY 4.0. \
Conifers: weecology/DeepForest, MIT.
LIMITS = Penguins seen from above at 12 cm or finer. It misses birds that cast long shadows, and counts few of those \
that stand away from the nests.
TRAIN = $(RUN) colonycount train --labels "$(PENGUINS)/labels.gpkg" --labelled-areas "$(PENGUINS)/labels.gpkg" \
	--empty "$(COLONYCOUNT_DATA)/negatives" --from none --animal penguins --credit "$(CREDIT)" \
	--limits "$(LIMITS)"

LEFT_OUT = 07e_0014 01c_012 05c_0022 04d_010

model: environment
	$(TRAIN) "$(PENGUINS)"/*.tif --steps 56000 --out runs/colonies.ccmodel
	$(PRETRAIN) penguins --from runs/colonies.ccmodel --rate 2e-3 --simulated 0.06 --steps 8000 --batch 12 --fresh 8 \
		--seed 2 --out runs/darkened.ccmodel
	$(PRETRAIN) penguins --from runs/darkened.ccmodel --rate 6e-4 --simulated 0 --empty 0.25 --steps 2000 --batch 16 \
		--fresh 12 --seed 3 --out runs/bare-ground.ccmodel
	$(PRETRAIN) penguins --from runs/bare-ground.ccmodel --rate 1.5e-3 --simulated 0.01 --empty 0.17 --steps 16000 \
		--batch 12 --fresh 9 --seed 4 --out runs/penguins.ccmodel
	cp runs/penguins.ccmodel resources/models/

PRETRAIN = $(RUN) python -m colonycount.tools.pretraining

left-out-model: environment
	$(PRETRAIN) penguins --without $(LEFT_OUT) --steps 16000 --batch 16 --fresh 16 --out runs/without-four-colonies.ccmodel
	cp runs/without-four-colonies.ccmodel benchmarks/left-out/

# A short second stage of `animals`, on four of the five species, to be scored on the other.
runs/without-%.ccmodel: benchmarks/left-out/without-five-species.ccmodel | environment
	$(PRETRAIN) animals --from $< --without $* --steps 800 --batch 12 --fresh 5 --rate 3e-3 --seed 2 --out $@

animals-model: environment
	$(PRETRAIN) animals --without $(SPECIES) --steps 9200 --batch 10 --fresh 5 --out runs/without-five-species.ccmodel
	$(PRETRAIN) animals --from runs/without-five-species.ccmodel --steps 8400 --batch 12 --fresh 5 --seed 2 \
		--out runs/five-species.ccmodel
	$(PRETRAIN) animals --from runs/five-species.ccmodel --steps 9400 --batch 12 --fresh 4 --rate 5e-3 --seed 3 \
		--out runs/animals.ccmodel
	cp runs/without-five-species.ccmodel benchmarks/left-out/
	cp runs/animals.ccmodel resources/models/

HARBOR = $(COLONYCOUNT_DATA)/seals/harbor
SEAL_LABELS = --labels "$(HARBOR)/points.csv" --pixel-size 2cm --class-field none
SEAL_CREDIT = Seals: pancakereport/seal-computer-vision, doi:10.1002/aqc.70111, MIT.
SEAL_LIMITS = Harbor seals on sand and rock, in the photographs of one study, whose 2 cm pixel size is an estimate. \
Seals cut by the edge of a picture were often unlabelled, so it may miss those.

seals-model: environment
	$(RUN) colonycount train "$(HARBOR)/train" $(SEAL_LABELS) --animal "harbor seals" --credit "$(SEAL_CREDIT)" \
		--limits "$(SEAL_LIMITS)" --steps 6000 --out runs/seals.ccmodel
	$(RUN) colonycount evaluate "$(HARBOR)/test" $(SEAL_LABELS) --model runs/seals.ccmodel --out runs --json \
		| $(RUN) python tools/add_to_card.py runs/seals.ccmodel "test tiles"
	cp runs/seals.ccmodel resources/models/

FISH = $(COLONYCOUNT_DATA)/fish
clips = $(addprefix $(FISH)/frames/,$(sort $(shell awk -F, '$$6 == "$(1)" { print $$1 }' "$(FISH)/frames.csv")))
FISH_CREDIT = Fish: Ditria, Connolly, Jinks and Lopez-Marcano (2021), doi:10.1594/PANGAEA.926930, CC BY 4.0. \
Beach: pierotofy/drone_dataset_brighton_beach, BSD-2. Fields: OpenDroneMap, CC0. \
Sea ice: marrs-lab/NPS_GlacierBay_Seal_Detections, CC BY 4.0. Front end: timm MobileNetV4 trained on ImageNet, Apache-2.0.
FISH_LIMITS = Its training data is narrow: 421 frames of luderick and bream, from fixed cameras over seagrass. \
Other species were unlabelled. Do not trust it on other water or other fish.

TRAIN_FISH = $(RUN) colonycount video train $(call clips,train) $(addprefix --val=,$(call clips,val)) --empty runs/no-fish \
	$(foreach land,negatives/ground negatives/sea-ice flights/beach,--empty "$(COLONYCOUNT_DATA)/$(land)") \
	--animal fish --limits "$(FISH_LIMITS)"

fish-model: environment
	$(RUN) python tools/empty_frames.py train runs/no-fish
	$(RUN) python tools/pasted_fish.py runs/more-fish
	$(TRAIN_FISH) --labels "$(FISH)/boxes.csv" --from imagenet --credit "$(FISH_CREDIT)" --steps 4800 --out runs/real/fish.ccmodel
	$(TRAIN_FISH) runs/more-fish/pasted --labels runs/more-fish/labels.csv --from runs/real/fish.ccmodel --steps 1770 \
		--out runs/fish.ccmodel
	$(RUN) colonycount video evaluate $(call clips,test) --labels "$(FISH)/boxes.csv" --model runs/fish.ccmodel --out runs --json \
		| $(RUN) python tools/add_to_card.py runs/fish.ccmodel "test clips"
	cp runs/fish.ccmodel resources/models/
