name: core-unit
extends: core-unit
units: 1
