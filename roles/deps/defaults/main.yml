---
deps_platform: ""
deps_platform_file: ""
deps_extra_components: []
deps_upgrade: false
deps_outdated: false
deps_vendor: ""
deps_images: ""
