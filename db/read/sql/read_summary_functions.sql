SELECT frame, self_count, self_weight, total_count, total_weight FROM summary_function WHERE summary = :summary;
