---
rehearse_platform: ""
rehearse_platform_file: ""
rehearse_from: ""
rehearse_capture: ""
rehearse_report: ""
rehearse_programs: ""
